"""What the job's signal handler raises while Caulk's code runs reaches the job."""

import contextlib
import ctypes
import fcntl
import gc
import os
import signal
import threading

import pytest
from harness import caulk, in_child, mib, torch, under

from caulk._base.signal_hold import holding_signals  # isort: skip

pytest_plugins = ["recorded_jobs"]
BOTH = pytest.mark.parametrize("allocator", ["caulk", "pytorch"])

# `signal_inside` makes a function of Caulk's receive the signal, the next time that it is called.
SIGNAL_INSIDE = """
        import caulk._holders.naming, caulk._recorder.snapshot
        def handler(*_): raise {kind}("the job's own")
        signal.signal(signal.SIGTERM, handler)
        def signal_inside(owner, name):
            original = getattr(owner, name)
            def signalled(*arguments, **options):
                setattr(owner, name, original)
                signal.raise_signal(signal.SIGTERM)
                return original(*arguments, **options)
            setattr(owner, name, signalled)
        class Cycle:
            def __init__(self): self.memory, self.itself = gib(6), self
        class Signalling(Cycle):
            def __del__(self): signal.raise_signal(signal.SIGTERM)
        gc.disable()
        gib(0.001)
        try:
            {action}
        except {kind} as error:
            print(error)
        gib(1)
"""
IN_THE_SEARCH = "signal_inside(caulk._holders.naming, 'survey')"
IN_THE_WRITING = "signal_inside(caulk._recorder.snapshot, 'write')"


def interrupted(run, action, kind="TimeoutError", options=("caulk",)):
    result = run(SIGNAL_INSIDE.format(action=action, kind=kind), *options)
    assert (result.status, result.output) == (0, "the job's own\n"), result.errors
    assert "the job's own" not in result.errors
    return result


@BOTH
@pytest.mark.parametrize("place", [IN_THE_SEARCH, IN_THE_WRITING])
def test_during_a_refusal(run, allocator, place):
    interrupted(run, f"{place}; fail()", options=[allocator])


@BOTH
def test_during_the_snapshot_that_a_signal_asked_for(run, allocator):
    action = f"{IN_THE_WRITING}; signal.raise_signal(signal.SIGUSR2)"
    assert "signal1" in interrupted(run, action, options=[allocator]).snapshots


@pytest.mark.parametrize("kind", ["TimeoutError", "KeyboardInterrupt", "SystemExit"])
def test_during_the_collection_of_garbage(run, kind):
    interrupted(run, "Signalling(); gib(6)", kind)


def test_during_the_record_of_a_rescue(run):
    assert "rescue" in interrupted(run, f"{IN_THE_WRITING}; Cycle(); gib(6)").snapshots


def test_during_an_overflow(run):
    action = f"{IN_THE_WRITING}; gib(9)"
    assert "overflow" in interrupted(run, action, options=["caulk", "--overflow=4GiB"]).snapshots


def time_out_on(number):
    def time_out(*_):
        raise TimeoutError

    signal.signal(number, time_out)


@in_child()
def test_during_a_search_that_the_job_asked_for(monkeypatch):
    def search(*_, **__):
        with contextlib.suppress(OSError):
            signal.raise_signal(signal.SIGTERM)

    mib(1)
    monkeypatch.setattr("caulk._holders.survey.table_of_holders", search)
    time_out_on(signal.SIGTERM)
    with pytest.raises(TimeoutError):
        caulk.holders()


def install_is_cut_short():
    time_out_on(signal.SIGTERM)
    with pytest.raises(TimeoutError):
        caulk.install()
    assert torch.cuda.get_allocator_backend() == "native"


def test_a_compiler_that_never_ends_is_cut_short(tmp_path):
    compiler = "sh -c 'kill -TERM $PPID; exec tail -f /dev/null'"
    under("native", install_is_cut_short, CXX=compiler, CAULK_CACHE_DIR=tmp_path)


def test_the_wait_for_another_ranks_compiler_is_cut_short(tmp_path):
    def stay_locked(*_):
        signal.raise_signal(signal.SIGTERM)
        raise BlockingIOError

    def program():
        fcntl.lockf = stay_locked
        install_is_cut_short()

    under("native", program, CXX="false", CAULK_CACHE_DIR=tmp_path)


def native_action(number):
    """The handler and the flags of a `struct sigaction`, between which glibc has the mask."""
    action = ctypes.create_string_buffer(256)
    ctypes.CDLL(None).sigaction(number, None, action)
    return action[:8], action[136:140]


@in_child("native")
def test_the_handlers_are_as_they_were_and_each_signal_is_told_once():
    seen = []
    reader, writer = os.pipe2(os.O_NONBLOCK)
    signal.set_wakeup_fd(writer)
    signal.signal(signal.SIGUSR1, lambda number, _: seen.append(number))
    signal.siginterrupt(signal.SIGUSR1, False)
    before = signal.getsignal(signal.SIGUSR1), native_action(signal.SIGUSR1)

    @holding_signals
    def work():
        elsewhere = threading.Thread(target=signal.raise_signal, args=[signal.SIGUSR1])
        elsewhere.start(), elsewhere.join()
        holding_signals(gc.collect)()
        assert not seen

    work()

    assert (seen, os.read(reader, 8)) == ([signal.SIGUSR1], bytes([signal.SIGUSR1]))
    assert (signal.getsignal(signal.SIGUSR1), native_action(signal.SIGUSR1)) == before


@in_child("native")
def test_an_action_that_is_set_during_a_hold_stays():
    time_out_on(signal.SIGTERM)
    holding_signals(signal.signal)(signal.SIGTERM, signal.SIG_IGN)
    assert native_action(signal.SIGTERM)[0][0] == signal.SIG_IGN


@in_child("native")
def test_a_child_that_is_forked_during_a_hold_gets_its_signals():
    @holding_signals
    def fork():
        if (child := os.fork()) == 0:
            signal.raise_signal(signal.SIGTERM)
            os._exit(0)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

    signal.signal(signal.SIGTERM, lambda *_: os._exit(7))
    assert fork() == 7
