import os
import re
import subprocess

from conftest import BUILD


def run_example(name):
    environment = os.environ | {"LD_PRELOAD": str(BUILD / "simulated_gpu/libcuda.so.1")}
    run = subprocess.run([BUILD / name / name], env=environment, capture_output=True, text=True)
    # No kernel runs on the simulated GPU, and the example must notice.
    assert (run.returncode, run.stdout.splitlines()[-1:]) == (1, ["the keys are wrong"]), run.stderr
    return run.stdout


def test_the_installed_library_feeds_cub():
    assert re.match(
        r"temporary storage: 1\d\.\d\d MiB, reserved: 5\d\.00 MiB", run_example("radix_sort")
    )


def test_the_installed_library_feeds_thrust():
    assert re.match(r"2 blocks, 3\d\.\d\d MiB at the peak, 0 B now", run_example("thrust_sort"))


def test_the_library_links_no_cuda_and_exports_only_its_api():
    library = BUILD / "install/lib/libcaulk.so"
    assert "libcu" not in subprocess.check_output(["readelf", "-d", library], text=True)
    listing = subprocess.check_output(["nm", "-DC", "--defined-only", library], text=True)
    names = [line.split(" ", 2)[2] for line in listing.splitlines()]
    assert {"caulk_malloc", "caulk_free"} <= set(names)
    assert [name for name in names if not re.match(r"(\w+ )*caulk(_|::(?!core|sim))", name)] == []
