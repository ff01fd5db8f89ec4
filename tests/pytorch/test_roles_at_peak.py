"""The roles of real jobs' memory, against arithmetic."""

import pytest
from caulk._simulate.roles import roles_at_peak
from conftest import MIB, lead
from simulation import simulate

# Four layers of 16 MiB. An input is 3 MiB.
JOB = """
    import copy, torch, torch.distributed as dist
    from torch.distributed import fsdp

    class Layer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(2048, 2048, device="cuda"))

        def forward(self, x):
            return x @ self.weight

    dist.init_process_group("nccl")
    model = torch.nn.Sequential(*(Layer() for _ in range(4)))
    {}
    optimizer = torch.optim.AdamW(each for each in model.parameters() if each.requires_grad)
    x = torch.ones(384, 2048, device="cuda")
    while True:
        model(x).sum().backward()
        optimizer.step()
        # So that the peak is here, where nothing is passing.
        torch.empty(500 << 20, dtype=torch.uint8, device="cuda")
        optimizer.zero_grad()
"""


@pytest.mark.parametrize(
    ("setup", "weights", "gradients", "optimizer"),
    [
        ("model[:3].requires_grad_(False); frozen = copy.deepcopy(model)", 128, 16, 32),
        # The buckets are a second copy of the gradients.
        ("model = torch.nn.parallel.DistributedDataParallel(model)", 64, 128, 128),
        ("fsdp.fully_shard(model)", 16, 16, 32),
        ("model = fsdp.FullyShardedDataParallel(model)", 16, 16, 32),
    ],
    ids=["frozen", "DDP", "FSDP2", "FSDP1"],
)
def test_the_roles_add_up_to_the_peak(tmp_path, setup, weights, gradients, optimizer):
    options = ["--gpus=4", "--steps=3", "--dump-at-exit", "-o", tmp_path / "out"]
    run = simulate(tmp_path, JOB.format(setup), *options, card="4GiB")
    assert run.returncode == 0 and "could not find the names" not in run.stderr, run.stderr
    (snapshot,) = (tmp_path / "out").glob("*-exit.pickle")
    roles = roles_at_peak(snapshot, 0)
    assert sum(roles.values()) == lead(snapshot)["peak_requested"]
    found = [roles[role] // MIB for role in ("weights", "gradients", "optimizer")]
    assert found == [weights, gradients, optimizer]
    assert roles_at_peak(snapshot, 1) == {}
