"""`caulk explain` on logs that are too long to hold."""

import os
import subprocess
import threading

import pytest
from conftest import BUILD, KIB, MIB
from test_explain import FIELDS, FULL, WARNING, explain, modern, wrapped
from test_explain_frameworks import LAYERS, VLLM, traceback

STEP = "[rank0]: step 100, loss 0.5, peak memory 3.2 GiB\n"


def steps(size):
    return STEP * (size // len(STEP))


@pytest.mark.parametrize("offset", range(0, 16 * KIB, 1777))
def test_a_message_and_its_traceback_are_found_wherever_they_fall(offset):
    failure = traceback(VLLM, *LAYERS) + wrapped("[rank0]: ") + "\n"
    (message,) = explain(steps(200 * KIB + offset) + failure + steps(200 * KIB))
    assert (message["fields"], message["framework"]) == (FIELDS, "vllm")


def test_no_message_is_lost_or_counted_twice_in_a_log_that_is_full_of_them():
    found = explain(f"{modern()}\n{WARNING.format(1000)}\n{steps(150)}" * 6000)
    assert [(each["verdict"], each["count"]) for each in found] == [
        ("fragmentation", 6000),
        ("recovered", 6000),
    ]


def test_past_the_most_that_are_listed_the_last_stands_for_the_rest():
    found = explain("\n".join(modern(request=f"{size} bytes") for size in range(1, 5001)))
    assert (len(found), sum(each["count"] for each in found)) == (4097, 5000)
    assert found[-1]["fields"]["requested"] == 5000 and "too many" in found[-1]["limits"][0]


@pytest.mark.parametrize("filler", ["x", "word "])
def test_a_line_of_any_length_is_no_obstacle(filler):
    long_line = filler * (20 * MIB // len(filler))
    assert explain(f"{long_line}\n{modern()}\n{long_line}")[0]["fields"] == FIELDS


def peak_memory(chunk, times):
    command = [BUILD / "bin/caulk", "explain"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        # A write to a command that has stopped reading would otherwise wait for ever.
        watchdog = threading.Timer(300, process.kill)
        watchdog.daemon = True
        watchdog.start()
        for _ in range(times):
            process.stdin.write(chunk.encode())
        process.stdin.flush()
        with open(f"/proc/{process.pid}/status") as status:
            (kib,) = (int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    watchdog.cancel()
    assert process.returncode == os.EX_OK
    return kib * KIB


def test_memory_does_not_grow_with_the_log(is_sanitized):
    if is_sanitized:
        pytest.skip("the sanitizer holds on to what is freed")
    chunk = f"{FULL}\n{steps(8 * KIB)}"
    assert peak_memory(chunk, 5000) < peak_memory(chunk, 500) + 4 * MIB


def test_warnings_far_from_any_failure_are_all_counted():
    found = explain(f"{WARNING.format(1000)}\n{steps(30 * KIB)}" * 50 + modern())
    assert [each["count"] for each in found] == [1, 50]
