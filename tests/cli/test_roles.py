"""What `diagnose` says that memory is for, and by how much a job is short."""

from conftest import MIB, lead, screen
from recording import TORCH, Recording, layer, line, optimizer, weights

PACKAGES = TORCH.removesuffix("/torch")
LOADER = [(f"{PACKAGES}/transformers/core_model_loading.py", 1466, "_materialize_copy")]


def roles(path):
    return {role: size / MIB for role, size in lead(path)["roles"].items()}


def test_a_name_decides_wherever_the_block_was_made(save):
    run = Recording()
    made = [run.alloc(size, line(5)) for size in (100, 30, 7)]
    run.alloc(1, line(6))
    run.name("model.parameters()", made[:1], kind="weights")
    run.name("optimizer.state", made[1:2], kind="optimizer_state")
    run.name("model.parameters().grad", made[2:], kind="weights", through="gradient")
    assert roles(save(run)) == {"parameters": 100, "optimizer": 30, "gradients": 7, "other": 1}


def test_only_the_gradients_of_weights_are_gradients(save):
    run = Recording()
    run.alloc(8, weights(line(3)))
    run.alloc(20, weights(line(3)))
    saved = run.alloc(8, layer(10, line(20)))
    of_weight, of_input, large = run.alloc(8), run.alloc(8), run.alloc(300)
    run.free(of_input, large, saved)
    run.free(of_weight, run.alloc(20))
    run.alloc(1, optimizer(line(22)))
    assert roles(save(run)) == {"parameters": 28, "gradients": 8, "activations": 316}


def test_a_copy_of_each_weight_is_weights_too(save):
    run = Recording()
    for size in (20, 6):
        run.alloc(size, weights(line(3)))
        run.alloc(2 * size, line(4))
    run.alloc(20, line(5))
    assert roles(save(run)) == {"parameters": 78, "other": 20}


def test_zeros_flat_buffers_have_their_roles_with_no_names(save):
    def zero(file, function):
        return [(f"{PACKAGES}/deepspeed/runtime/zero/{file}.py", 1, function), *line(3)]

    run = Recording()
    run.alloc(40, zero("stage3", "_create_fp16_partitions_with_defragmentation"))
    run.alloc(80, zero("stage3", "_create_fp32_partitions"))
    run.alloc(70, zero("stage3", "_setup_for_real_optimizer"))
    run.alloc(3, zero("partition_parameters", "wait")[:1] + layer(10, line(20)))
    run.alloc(5, zero("linear", "forward")[:1] + layer(10, line(20)))
    expected = {"parameters": 43, "optimizer": 80, "gradients": 70, "activations": 5}
    assert roles(save(run)) == expected


def test_gathered_weights_and_buckets_do_not_change_what_a_first_step_will_add(save):
    gathering = (f"{TORCH}/distributed/fsdp/_fully_shard/_fsdp_param_group.py", 1, "unshard")
    bucketing = (f"{TORCH}/nn/parallel/distributed.py", 1, "_ddp_init_helper")
    run = Recording("card 1000MiB")
    run.alloc(100, weights(line(3)))
    run.alloc(100, [bucketing, *line(4)])
    run.alloc(790, [gathering, *layer(10, line(20, function="train"))])
    run.oom(30, layer(11, line(20, function="train")), 1000)
    device = lead(save(run))
    assert device["roles"] == {"parameters": 890 * MIB, "gradients": 100 * MIB}
    # Adam's state, and the gradients but for the activations whose place they take.
    assert device["findings"][0]["estimated_need"] == (1020 + 200 + 100 - 30) * MIB


def test_a_load_that_fails_within_the_rounding_is_still_short(save):
    run = Recording("card 100MiB")
    for _ in range(3):
        run.alloc(31, LOADER)
    run.die(6, LOADER, 100)
    device = lead(save(run))
    finding = device["findings"][0]
    assert device["roles"] == {"parameters": 93 * MIB}
    assert (finding["kind"], finding["shortfall"], finding["bytes"]) == (
        "too_large",
        *[2 * MIB] * 2,
    )
    said = screen("diagnose", save(run))
    assert "while loading" in said and "short by at least 2.00 MiB" in said
