"""Real programs, recorded by real PyTorch, and what `caulk diagnose` makes of them."""

import contextlib
import inspect
import pickle

import pytest
from conftest import MIB, caulk, lead
from harness import faults, torch, under, workloads


def recorded(program, folder, way_in="native", **options):
    path = folder / "run.pickle"

    def run():
        torch.cuda.memory._record_memory_history(stacks="python", **options)
        # As the flight recorder does, before the error unwinds the program.
        torch._C._cuda_attach_out_of_memory_observer(
            lambda *_: torch.cuda.memory._dump_snapshot(str(path))
        )
        with contextlib.suppress(torch.OutOfMemoryError):
            program()
            torch.cuda.memory._dump_snapshot(str(path))

    under(way_in, run, CAULK_SIMULATED_GPU_DEVICES=2)
    return path


def blamed_line(program):
    lines, first = inspect.getsourcelines(program)
    return f"{faults.__file__}:{first + next(i for i, x in enumerate(lines) if '# blame' in x)}"


@pytest.mark.parametrize(
    ("program", "verdict", "growth"),
    [
        (faults.sudden_request, "fragmentation", None),
        (faults.kept_graph, "leak", 20),
        (faults.kept_outputs, "leak", 80),
        (faults.kept_on_two_gpus, "leak", 40),
        (faults.summed_losses, "leak", 1490),
        (faults.joined_predictions, "leak", 4),
        (faults.kept_every_tenth_step, "leak", 4),
        (faults.one_long_input, "spike", None),
        (faults.validation_with_autograd, "retained", None),
        (faults.fatal_first_validation, "leak", 186),
        (faults.too_large, "too_large", None),
        (faults.too_many_activations, "too_large", None),
        (faults.ever_longer_inputs, "too_large", None),
        (faults.all_pairs, "oversized_request", None),
        (faults.crowded_card, "external", None),
    ],
)
def test_a_fault_gets_its_verdict_and_line(program, verdict, growth, tmp_path):
    finding = lead(recorded(program, tmp_path), "--capacity", "8GiB")["findings"][0]
    assert (finding["kind"], blamed_line(program) in finding["site"]) == (verdict, True)
    assert finding.get("bytes_per_step") == (growth and pytest.approx(growth * MIB, rel=0.1))


@pytest.mark.parametrize(
    ("program", "verdict"),
    [
        (faults.kept_outputs, "leak"),
        (faults.one_long_input, "spike"),
        (faults.too_large, "too_large"),
    ],
)
def test_the_same_from_caulks_own_bounded_history(program, verdict, tmp_path):
    path = recorded(program, tmp_path, "caulk", context="alloc", max_entries=6000)
    finding = lead(path)["findings"][0]
    assert (finding["kind"], blamed_line(program) in finding["site"]) == (verdict, True)


@pytest.mark.parametrize("program", workloads.ALL)
def test_a_sound_program_is_accused_of_nothing(program, tmp_path):
    run = caulk("diagnose", recorded(program, tmp_path), "--fail-on", "leak,retained,spike,oom")
    assert run.returncode == 0, run.stdout


def test_pytorchs_own_tools_open_a_converted_replay(tmp_path):
    path = tmp_path / "replayed.pickle"
    caulk("convert", recorded(faults.sudden_request, tmp_path), path, "--policy", "caulk")
    snapshot = pickle.loads(path.read_bytes())
    assert "total_allocated: 6.0MiB" in torch.cuda._memory_viz.segsum(snapshot)
    assert "4.2GiB" in torch.cuda._memory_viz.trace(snapshot)
