"""Under the shadow a program sees its own changes, and no real file changes."""

import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import pytest
from caulk._simulate import shadow
from caulk._simulate.changes import changes_worth_telling
from conftest import BUILD, MIB, real_state

REAL = "the user's own\n"
SEEDS = int(os.environ.get("CAULK_SHADOW_SEEDS", "12"))


def fill(project):
    (project / "folder/folder").mkdir(parents=True)
    for name in ("a", "a.pt", "folder/a", "folder/b", "folder/folder/a.pt"):
        (project / name).write_text(REAL + name)
    (project / "link").symlink_to("folder")
    (project / "folder/link").symlink_to("../a")


class Project:
    def __init__(self, root):
        self.root, self.folder = root, root / "project"
        fill(self.folder)

    def start(self, command, log, **options):
        self.store = Path(tempfile.mkdtemp(dir=self.root))
        return shadow.Shadow(self.store, **options).start(command, os.environ, log)

    def run(self, *command, **options):
        """Returns what is printed. The command must succeed, and change nothing."""
        before = real_state(self.folder)
        with tempfile.TemporaryFile() as log:
            with self.start(list(map(str, command)), log, **options) as self.job:
                status = self.job.wait_for_command()
            log.seek(0)
            printed = log.read().decode()
        assert status == 0, printed
        assert real_state(self.folder) == before
        return printed

    def shell(self, commands, **options):
        return self.run("sh", "-ec", commands, **options)

    def python(self, source):
        return self.run(sys.executable, "-c", textwrap.dedent(source))

    def disk_use(self):
        return sum(path.lstat().st_blocks * 512 for path in self.store.iterdir())


@pytest.fixture
def project(tmp_path, monkeypatch):
    made = Project(tmp_path)
    monkeypatch.chdir(made.folder)
    return made


@pytest.fixture(params=["this user", "an ordinary user"])
def as_user(request):
    """A folder, and options for `subprocess`. Root passes every test of permissions."""
    options = {}
    if request.param == "an ordinary user":
        if os.geteuid() != 0:
            pytest.skip("this user is one")
        nobody = pwd.getpwnam("nobody")
        options = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder), options


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_operations_give_what_they_give_on_a_plain_copy(as_user, seed):
    root, user = as_user
    # That user may be unable to reach the checkout, or its Python.
    for file in (BUILD / "bin/caulk-shadow", Path(__file__).with_name("random_operations.py")):
        shutil.copy(file, root)
    fill(project := root / "project")
    (root / "store").mkdir()
    if user:
        subprocess.run(["chown", "-hR", f"{user['user']}:{user['group']}", root], check=True)

    def history(*prefix):
        command = [*prefix, "/usr/bin/python3", root / "random_operations.py", str(seed), "160"]
        done = subprocess.run(command, cwd=project, capture_output=True, text=True, **user)
        lines = done.stdout.splitlines()
        assert len(lines) > 80 and "Traceback" not in done.stderr, done.stderr
        return lines

    before = real_state(project)
    shadowed = history(
        "sh",
        "-c",
        f'exec "$0" 9 {root}/store {root}/store -- "$@" 9>/dev/null',
        root / "caulk-shadow",
    )
    assert real_state(project) == before
    for step, plain_step in zip(shadowed, history(), strict=True):
        assert step == plain_step
    assert real_state(project) != before


RAW_CALLS = r"""
    #define _GNU_SOURCE
    #include <fcntl.h>
    #include <stdio.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    int main(void) {
      long file = syscall(SYS_openat, AT_FDCWD, "new", O_WRONLY | O_CREAT, 0600);
      syscall(SYS_write, file, "raw", 3);
      syscall(SYS_renameat2, AT_FDCWD, "new", AT_FDCWD, "a.pt", 0);
      syscall(SYS_fchmodat, AT_FDCWD, "a", 0700);
      syscall(SYS_utimensat, AT_FDCWD, "folder", NULL, 0);
      syscall(SYS_unlinkat, AT_FDCWD, "folder/b", 0);
      /* io_uring_setup, openat2 and fchmodat2, which are not intercepted. */
      long how[3] = {O_WRONLY | O_TRUNC};
      char ring[120] = {0};
      printf("%ld %ld %ld ", syscall(425, 1, ring),
             syscall(437, AT_FDCWD, "folder/a", how, sizeof how),
             syscall(452, AT_FDCWD, "folder/a", 0, 0));
    }
"""


def test_a_static_program_that_passes_by_the_c_library(project):
    Path("raw.c").write_text(RAW_CALLS)
    printed = project.shell("cc -static raw.c -o raw; env -i ./raw; cat a.pt; echo; ls folder")
    assert printed == "-1 -1 -1 raw\na\nfolder\nlink\n"


def test_scripts_and_interpreters_that_exist_only_in_the_shadow(project):
    Path("real.sh").write_text(f"#!{project.folder}/bin/shell -e\necho real $1\n")
    Path("real.sh").chmod(0o755)
    printed = project.shell(r"""
        mkdir bin; cp /bin/sh bin/shell; ./real.sh "one word"
        printf '#!/bin/sh\ncat "$(dirname "$0")/../a"' > bin/new.sh
        bin/new.sh 2>/dev/null || echo refused
        chmod +x bin/new.sh; bin/new.sh
    """)
    assert printed == f"real one word\nrefused\n{REAL}a"


def test_a_module_can_be_imported_as_soon_as_it_is_written(project):
    os.utime(".", (0, 0))
    printed = project.python("""
        import importlib.util, pathlib
        assert importlib.util.find_spec("generated") is None
        pathlib.Path("generated.py").write_text("print('found')")
        import generated
    """)
    assert printed == "found\n"


def test_a_long_listing_and_a_deep_removal(project):
    for number in range(3000):
        Path(f"folder/{number:0100}").touch()
    Path(*["folder", "1", "2", "3", "4", "5", "6", "7", "8"]).mkdir(parents=True)
    printed = project.shell("""
        touch folder/new; rm folder/a; ls folder | wc -l
        chmod -R go-rx folder; find folder -perm /077 ! -type l | wc -l
        rm -r folder; ls
    """)
    assert printed.split() == ["3005", "0", "a", "a.pt", "link"]


def test_processes_and_threads_share_one_view(project):
    printed = project.python("""
        import concurrent.futures, multiprocessing, os, sqlite3

        def claim(number):
            try:
                os.close(os.open(f"lock{number // 8}", os.O_CREAT | os.O_EXCL))
                return 1
            except FileExistsError:
                return 0

        def insert(number):
            with sqlite3.connect("study.db", timeout=600) as database:
                database.execute("insert into trials values (?)", [number])

        def replace_and_read(number):
            with open(f"part{number}", "w") as file:
                file.write("whole")
            os.replace(f"part{number}", "latest")
            return open("latest").read()

        with concurrent.futures.ThreadPoolExecutor(8) as threads:
            claims = sum(threads.map(claim, range(400)))
            print(claims, *set(threads.map(replace_and_read, range(400))))
        sqlite3.connect("study.db").execute("create table trials (loss)").connection.close()
        with multiprocessing.get_context("fork").Pool(4) as pool:
            pool.map(insert, range(20))
        print(*sqlite3.connect("study.db").execute("select count(*) from trials").fetchone())
    """)
    assert printed == "50 whole\n20\n"


def test_renaming_copies_nothing_and_zeros_take_no_room(project):
    Path("folder/a").write_bytes(b"x" * 8 * MIB)
    printed = project.python("""
        import os, shutil
        os.rename("folder", "previous")
        with open("zeros", "wb") as file:
            file.write(b"header" + bytes(64 << 20) + b"end")
        shutil.copy2("zeros", "copy")
        print(os.path.getsize("previous/a") >> 20, open("copy", "rb").read().replace(bytes(1), b""))
    """)
    assert printed == "8 b'headerend'\n"
    assert project.disk_use() < MIB


def test_threads_that_share_a_descriptor_lose_no_write(project):
    printed = project.python("""
        import concurrent.futures, os
        file = os.open("new", os.O_WRONLY | os.O_CREAT)

        def write(number):
            os.write(file, b"small" if number % 3 else b"x" * 70_000 + bytes(200_000))

        with concurrent.futures.ThreadPoolExecutor(4) as threads:
            list(threads.map(write, range(600)))
        content = open("new", "rb").read()
        print(content.count(b"x"), content.count(b"small"), content.count(0))
    """)
    assert list(map(int, printed.split())) == [200 * 70_000, 400, 200 * 200_000]


def test_shared_memory_has_a_store_of_its_own(project, tmp_path):
    (memory := tmp_path / "memory").mkdir()
    project.shell("cat a > /dev/shm/batch; cp a b; mv b /dev/shm/moved", store_in_memory=memory)
    assert [path.read_text() for path in memory.iterdir() if path.is_file()] == [f"{REAL}a"] * 2


def test_attributes_and_shared_memory_are_covered(project):
    shared = Path(f"/dev/shm/caulk-test-{os.getpid()}")
    printed = project.python(f"""
        import contextlib, os
        open({str(shared)!r}, "w").close()
        for target in ("a", "folder", os.open("a.pt", os.O_RDONLY)):
            os.chown(target, os.getuid(), os.getgid())
            with contextlib.suppress(OSError):
                os.setxattr(target, "user.note", b"new")
        unnamed = os.open(".", os.O_TMPFILE | os.O_WRONLY)
        os.write(unnamed, b"named later")
        os.link(f"/proc/self/fd/{{unnamed}}", "named", src_dir_fd=unnamed, follow_symlinks=True)
        print(open("named").read())
    """)
    assert printed == "named later\n"
    assert not shared.exists()


def test_a_file_that_has_lost_its_name_is_still_not_written(project):
    printed = project.python("""
        import os
        held = os.open("a", os.O_RDONLY)
        os.remove("a")
        os.fchmod(held, 0)
        os.close(os.open(f"/proc/self/fd/{held}", os.O_WRONLY | os.O_TRUNC))
        print(os.path.exists("a"))
    """)
    assert printed == "False\n"


def test_only_the_writable_entries_are_really_written(project, tmp_path):
    (output := tmp_path / "output").mkdir()
    (output / "notes").write_text(REAL)
    project.shell(
        f"""
        cd {output}; echo new > notes; echo new > other; echo kept > out.1; mv out.1 out.2
        ln -s {project.folder}/a out.link; echo new > out.link; rm out.link
        ln {project.folder}/a out.hard 2>/dev/null || mv {project.folder}/a.pt out.moved
        """,
        writable=[(output, "out.*")],
    )
    written = {path.name: path.read_text() for path in output.iterdir()}
    assert written == {"notes": REAL, "out.2": "kept\n", "out.moved": f"{REAL}a.pt"}


def test_the_output_that_the_user_redirected_is_written(project):
    assert project.shell("echo one >> /dev/stdout; echo two >> /dev/stderr") == "one\ntwo\n"


@pytest.mark.parametrize("is_off", [False, True])
def test_a_hidden_device_cannot_be_found_or_made_again(project, is_off):
    printed = project.shell(
        """
        ls /dev | grep -cx -e zero -e null; cat /dev/zero 2>&1 | head -c 99 | grep -c 'No such file'
        mknod card c 1 5 2>&1 | grep -c 'not permitted'
        """,
        hidden=[Path("/dev/zero")],
        is_off=is_off,
    )
    assert printed.split() == ["1", "1", "1"]
    assert project.job.changes == []


def test_the_changes_are_told_briefly(project):
    project.shell(f"""
        echo new > a; rm -r folder; mkdir -p ckpt/1 __pycache__
        touch ckpt/1/w "$(printf 'x\\033y')"
        : >> a.pt; touch gone; rm gone; touch {project.root}/scratch
    """)
    assert changes_worth_telling(project.job.changes) == {
        "removed": ["folder"],
        "changed": ["a"],
        "made": ["ckpt", r"'x\x1by'"],
    }


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except OSError:
        return "gone"


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_signals_stop_continue_and_end_the_command(project):
    script = """trap 'exit 7' TERM; trap 'was_continued=1' CONT; echo stopping; kill -STOP $$
        [ "$was_continued" ] && kill $$"""
    with tempfile.TemporaryFile() as log, project.start(["sh", "-c", script], log) as job:
        wait_until(lambda: job.follow(0.1) or os.fstat(log.fileno()).st_size > 0)
        wait_until(lambda: job.follow(0.1) or state_of(job.command) in ("t", "T") or job.statuses)
        assert not job.statuses
        wait_until(lambda: os.kill(job.command, signal.SIGCONT) or job.follow(0.1) or job.statuses)
        assert job.wait_for_command() == 7


def test_no_process_outlives_its_supervisor(project):
    with (
        pytest.raises(shadow.CaulkError, match="supervisor died"),
        project.start(["sh", "-c", "setsid sleep 600 & exit"], None) as job,
    ):
        job.wait_for_command()
        (orphan,) = job.processes()
        os.kill(job.supervisor, signal.SIGKILL)
        wait_until(lambda: state_of(orphan.pid) in ("gone", "Z"))


@pytest.mark.parametrize("is_off", [False, True])
def test_without_ptrace_nothing_runs_unless_saves_are_real(project, is_off):
    """A process has only one tracer, so an outer shadow takes ptrace away from an inner one."""
    printed = project.python(f"""
        import os, pathlib, sys
        sys.path.insert(0, {str(Path(shadow.__file__).parents[2])!r})
        from caulk._simulate.shadow import CaulkError, Shadow
        try:
            inner = Shadow(pathlib.Path("."), is_off={is_off})
            with inner.start(["touch", "ran"], os.environ) as job:
                job.wait_for_command()
        except CaulkError as error:
            print(error)
        print(os.path.exists("ran"))
    """)
    assert printed.endswith(f"{is_off}\n")
    assert ("your files cannot be protected here (ptrace" in printed) != is_off
