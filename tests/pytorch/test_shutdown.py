"""A program on the simulated GPU ends cleanly, whatever autograd's thread is still doing."""

from harness import python, script


def test_autograds_thread_may_want_python_after_it_has_begun_to_shut_down(tmp_path):
    # After `backward()` that is a matter of chance. Here a hook waits for the shutdown.
    job = """
        import os, sys, threading, torch

        reader, writer = os.pipe()
        is_in_hook = threading.Event()

        def wait_for_shutdown(_):
            is_in_hook.set()
            os.read(reader, 1)

        class EndsWithPython:
            def __del__(self, write=os.write, writer=writer):
                write(writer, b".")

        sys.kept = EndsWithPython()
        weight = torch.ones(8, device="cuda", requires_grad=True)
        weight.register_hook(wait_for_shutdown)
        threading.Thread(target=weight.sum().backward, daemon=True).start()
        is_in_hook.wait()
    """
    # So that an engine which waits for its thread hangs, and the test fails.
    run = python(script(tmp_path, job), TORCH_AUTOGRAD_SHUTDOWN_WAIT_LIMIT=3600)

    assert (run.returncode, run.stderr) == (0, "")


def test_other_threads_still_end(tmp_path):
    job = """
        import ctypes

        libc, thread, result = ctypes.CDLL(None), ctypes.c_ulong(), ctypes.c_long()
        libc.pthread_create(ctypes.byref(thread), None, libc.pthread_exit, ctypes.c_long(7))
        libc.pthread_join(thread, ctypes.byref(result))
        print(result.value)
    """
    assert python(script(tmp_path, job)).stdout == "7\n"
