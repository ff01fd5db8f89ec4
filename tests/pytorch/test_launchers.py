"""However a script starts Python, Caulk reaches it or says why not."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from conftest import BUILD, ROOT, caulk
from harness import PATIENCE, SIMULATED_GPU

# In place of PyTorch, which would take seconds to import. Its own start-up then gives up.
FAKE_TORCH = "__version__ = '0'\nclass version: cuda = None"
PROBE = """
import json, os, sys
from_caulk = [each for each in sys.meta_path if type(each).__name__ == "_AfterImport"]
print(json.dumps({
    "waits_for_torch": [each._name for each in from_caulk].count("torch"),
    "globals": sorted(name for name in globals() if not name.startswith("__")),
    "conf": os.environ.get("CAULK_CONF"),
    "wandb": os.environ.get("WANDB_MODE"),
    "has_simulated_gpu": "libcuda.so" in open("/proc/self/maps").read(),
}))
"""
WAYS = {
    "new PYTHONPATH": "PYTHONPATH=. $PYTHON probe.py",
    "its own sitecustomize first": "PYTHONPATH=own:$PYTHONPATH $PYTHON probe.py",
    "both unset": "unset PYTHONPATH LD_PRELOAD LD_LIBRARY_PATH; $PYTHON probe.py",
    "empty environment": "env -i $PYTHON probe.py",
    "-I": "$PYTHON -I probe.py",
    "-E among others": "$PYTHON -W ignore -uE -m probe",
    "-S": '$PYTHON -S -c "$(cat probe.py)"',
    "an option of the script": "$PYTHON probe.py -E",
    "subprocess": """$PYTHON -c "from subprocess import *
run(['$PYTHON', 'probe.py'], env={})" """,
    "posix_spawn": """$PYTHON -c "from os import *
posix_spawn('$PYTHON', ['$PYTHON', 'probe.py'], {}); wait()" """,
    "system": """$PYTHON -c "import os; os.environ.clear(); os.system('$PYTHON probe.py')" """,
    "execl": """perl -e '$ENV{LD_PRELOAD} = $ENV{PYTHONPATH} = "";
        system("true && $ENV{PYTHON} probe.py")' """,
    "a static launcher": "./launcher $PYTHON probe.py",
}
STATIC_LAUNCHER = """
    #include <stdlib.h>
    #include <unistd.h>
    int main(int count, char** words) { unsetenv("PYTHONPATH"); return execv(words[1], words + 1); }
"""
TRAINS = """
import torch
torch.save(torch.nn.Linear(1024, 1024).cuda().state_dict(), "best.pt")
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "own").mkdir()
    files = {"probe.py": PROBE, "train.py": TRAINS, "best.pt": "real", "own/sitecustomize.py": ""}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def shell(folder, commands, *options, **environment):
    environment = os.environ | {"PYTHON": sys.executable} | environment
    return caulk("run", *options, "--", "sh", "-c", commands, cwd=folder, env=environment)


def simulated(folder, commands):
    return shell(folder, commands, "--simulate", "1GiB")


@pytest.mark.parametrize("is_simulated", [False, True])
@pytest.mark.parametrize("way", WAYS)
def test_python_is_reached_once(folder, way, is_simulated):
    if "static" in way:
        compile_it = ["cc", "-static", "-xc", "-", "-o", folder / "launcher"]
        subprocess.run(compile_it, input=STATIC_LAUNCHER, text=True, check=True, timeout=PATIENCE)
    run = shell(folder, WAYS[way], *["--simulate", "1GiB"] * is_simulated, CAULK_CONF="divisions=4")
    assert json.loads(run.stdout) == {
        "waits_for_torch": 1,
        "globals": ["from_caulk", "json", "os", "sys"],
        "conf": "divisions=4",
        "wandb": "disabled" if is_simulated else None,
        "has_simulated_gpu": is_simulated,
    }, run.stderr
    assert is_simulated or not run.stderr


def test_a_script_keeps_its_own_variables(folder):
    commands = "unset CAULK_CONF; PYTHONPATH=mine LD_PRELOAD=libm.so.6 env"
    variables = dict(
        line.partition("=")[::2]
        for line in shell(folder, commands, CAULK_CONF="divisions=4").stdout.splitlines()
    )
    assert variables["PYTHONPATH"].endswith("/boot:mine")
    assert variables["LD_PRELOAD"].startswith("libm.so.6:")
    assert "CAULK_CONF" not in variables


@pytest.mark.parametrize("before", [{}, {"PYTHONPATH": "/given"}])
@pytest.mark.parametrize(
    "form",
    ["$PYTHONPATH:/x", "/x:$PYTHONPATH", "${PYTHONPATH:-.}", "${PYTHONPATH:+$PYTHONPATH:}/x"],
)
def test_a_script_that_extends_pythonpath_gets_the_same_paths(folder, form, before):
    (folder / "own/paths.py").write_text("import sys; print(sys.path)")
    commands = f"export PYTHONPATH={form}; {sys.executable} own/paths.py"
    environment = {"PATH": os.environ["PATH"]} | before
    runs = [
        subprocess.check_output(
            [*prefix, "bash", "-c", commands], cwd=folder, env=environment, timeout=PATIENCE
        )
        for prefix in ([], [BUILD / "bin/caulk", "run", "--"])
    ]
    assert runs[0] == runs[1]


def test_a_program_with_a_sanitizer_still_starts(folder):
    compile_it = ["cc", "-fsanitize=address", "-xc", "-", "-o", folder / "checked"]
    subprocess.run(
        compile_it, input="int main(void) { return 7; }", text=True, check=True, timeout=PATIENCE
    )
    assert shell(folder, "./checked", ASAN_OPTIONS="detect_leaks=0").returncode == 7


def test_a_simulation_gets_the_descriptors_that_were_opened_for_it(folder):
    inner = "cat $0; echo two >> /dev/fd/3"
    commands = f"{BUILD}/bin/caulk run --simulate t4 -- sh -c '{inner}' <(echo one) 3>> log"
    assert (
        subprocess.check_output(["bash", "-c", commands], cwd=folder, timeout=PATIENCE) == b"one\n"
    )
    assert (folder / "log").read_text() == "two\n"


def test_the_end_of_a_failed_jobs_log_is_shown(folder):
    run = simulated(folder, "(sleep 1; exec $PYTHON -c 'import nosuch') > train.log 2>&1 &")
    assert run.returncode == 1
    assert "train.log, which is not kept, ended with:" in run.stderr
    assert "  ModuleNotFoundError: No module named 'nosuch'" in run.stderr


def test_bytecode_is_kept_for_an_environment_that_has_none(folder):
    (folder / "torch.py").write_text(FAKE_TORCH)
    commands = "PYTHONDONTWRITEBYTECODE= PYTHONPATH=. $PYTHON -c 'import torch'"
    shell(folder, commands, "--simulate=t4", CAULK_CACHE_DIR=str(folder / "cache"))
    assert [path.parts[len(folder.parts)] for path in folder.rglob("torch.*.pyc")] == ["cache"]


def test_an_installation_with_a_space_in_its_path(folder):
    prefix = shutil.copytree(ROOT / "python/caulk", folder / "my tools/caulk")
    for name in ("bin/caulk", "lib/libcaulk.so", "lib/libcaulk_boot.so"):
        (prefix / name).parent.mkdir(exist_ok=True)
        shutil.copy(BUILD / name, prefix / name)
    command = [prefix / "bin/caulk", "run", "--", "env", "-i", sys.executable, "-I", "probe.py"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=PATIENCE)
    assert (json.loads(run.stdout)["waits_for_torch"], run.stderr) == (1, "")


def test_a_real_run_under_isolated_python_uses_caulk(folder):
    job = "import torch; torch.ones(1, device='cuda'); print(torch.cuda.get_allocator_backend())"
    run = shell(folder, f'PYTHONPATH=. $PYTHON -I -c "{job}"', LD_PRELOAD=str(SIMULATED_GPU))
    assert run.stdout == "caulk\n", run.stderr


def variables_of(run, prefixes):
    pairs = (line.partition("=")[::2] for line in run.stdout.splitlines())
    return {name: value for name, value in pairs if name.startswith(prefixes)}


def on_another_node(folder, variables, *command):
    (folder / "torch.py").write_text(FAKE_TORCH)
    return subprocess.run(
        command, cwd=folder, env=variables, capture_output=True, text=True, timeout=PATIENCE
    )


@pytest.mark.parametrize("passed_on", [("",), ("CAULK", "PYTHON"), ("PYTHONPATH",)])
def test_a_simulation_stops_where_a_launcher_takes_it_out_of_the_shadow(folder, passed_on):
    variables = variables_of(simulated(folder, "env"), passed_on)
    run = on_another_node(folder, variables, sys.executable, "-c", "print('ran')")
    assert (run.returncode, run.stdout) == (2, "")
    assert "caulk: stopped: a launcher started this part of a simulation" in run.stderr


def test_even_a_shell_stops_there(folder):
    variables = variables_of(simulated(folder, "env"), ("",))
    assert on_another_node(folder, variables, "/bin/sh", "-c", "rm best.pt").returncode == 2
    assert (folder / "best.pt").exists()


def test_a_real_run_says_where_a_launcher_has_dropped_it(folder):
    variables = variables_of(shell(folder, "env"), ("PYTHON", "NCCL"))
    run = on_another_node(folder, variables, sys.executable, "-c", "import torch; print('ran')")
    assert run.stdout == "ran\n"
    assert run.stderr.startswith("caulk: off in this process") and run.stderr.count("\n") == 1


@pytest.fixture
def launchers(folder):
    for name in ("ssh", "srun"):
        (folder / name).write_text("#!/bin/sh\necho started\n")
        (folder / name).chmod(0o755)


@pytest.mark.usefixtures("launchers")
@pytest.mark.parametrize("command", [["./srun", "python"], ["sh", "-c", "./srun python || true"]])
def test_a_simulation_starts_no_remote_launcher(folder, command):
    run = caulk("run", "--simulate", "1GiB", "--", *command, cwd=folder)
    assert run.stdout == ""
    assert (
        "No answer: the program needs srun" in run.stderr and "start it without srun" in run.stderr
    )


@pytest.mark.usefixtures("launchers")
def test_a_launcher_may_be_asked_for_its_version(folder):
    assert simulated(folder, "./srun --version").stdout == "started\n"


@pytest.mark.usefixtures("launchers")
def test_a_real_run_names_a_launcher_that_passes_nothing_on(folder):
    for run in (shell(folder, "./srun; ./ssh"), caulk("run", "--", "./ssh", cwd=folder)):
        assert "started" in run.stdout
        assert run.stderr.startswith("caulk: what ssh starts is not under Caulk")
        assert run.stderr.count("\n") == 1


def test_a_job_in_the_background_is_waited_for_and_a_monitor_is_not(folder):
    run = simulated(folder, "sleep 600 & PYTHONPATH=. nohup setsid $PYTHON -I train.py > log &")
    assert run.returncode == 0 and "It fits a card of 1GiB" in run.stderr, run.stderr
    assert "Left idle in the background, and so ended: sleep." in run.stderr
    assert "would have changed best.pt; made log." in run.stderr
    assert (folder / "best.pt").read_text() == "real"


def test_a_failure_in_the_background_is_no_answer(folder):
    (folder / "train.py").write_text(TRAINS + "raise SystemExit(7)")
    run = simulated(folder, "$PYTHON train.py &")
    assert run.returncode == 7 and "No answer: the program failed with status 7" in run.stderr


def test_the_simulated_gpu_does_not_start_in_a_python_without_guards(folder):
    job = f"import ctypes; ctypes.CDLL({str(SIMULATED_GPU)!r}).cudaSetDevice(0); print('ran')"
    run = on_another_node(folder, {"CAULK_SIMULATION": "{}"}, sys.executable, "-c", job)
    assert (run.returncode, run.stdout) == (2, "") and "did not load Caulk's guards" in run.stderr


@pytest.mark.parametrize("is_simulated", [False, True])
def test_a_python_that_is_too_old_is_left_alone_until_it_imports_pytorch(folder, is_simulated):
    (folder / "torch.py").write_text(FAKE_TORCH)
    (folder / "old.py").write_text(
        "import os, runpy, sys\n"
        "del sys._has_caulk_booted\n"
        "sys.meta_path[:] = [each for each in sys.meta_path if isinstance(each, type)]\n"
        "sys.version_info = (3, 9, 18)\n"
        "runpy.run_path(os.environ['PYTHONPATH'].split(':')[0] + '/sitecustomize.py')\n"
        "print('before', flush=True); import torch; print('after')"
    )
    run = shell(folder, "$PYTHON old.py", *["--simulate", "1GiB"] * is_simulated)
    assert run.stdout.split() == ["before", "after"][: 2 - is_simulated], run.stderr
    assert "Caulk needs Python 3.10 or later" in run.stderr
