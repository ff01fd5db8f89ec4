"""random_operations.py SEED COUNT: changes the files below the working folder at random.

It prints each operation with its result, and now and then all that it can see.
"""

import ctypes
import errno
import mmap
import os
import random
import shutil
import socket
import stat
import subprocess
import sys

ROOT = os.getcwd()
NAMES = ["a", "b", "folder", "link", "a.pt"]
# Each lets its owner read and enter.
MODES = [0o755, 0o755, 0o700, 0o555]
LONG_AGO = 1_000_000_000
RENAME_NOREPLACE = 1
libc = ctypes.CDLL(None, use_errno=True)
chance = random.Random(int(sys.argv[1]))
held_folders = [os.open(".", os.O_RDONLY)]


def any_path():
    names = chance.choices(
        NAMES + [".", ".."] * (chance.random() < 0.2), k=chance.choice((1, 1, 2, 3))
    )
    path = "/".join(names) + "/" * (chance.random() < 0.08)
    return f"{ROOT}/{path}" if chance.random() < 0.2 else path


def with_descriptor(path, flags, action, **options):
    descriptor = os.open(path, flags | os.O_NONBLOCK, 0o666, **options)
    try:
        return action(descriptor)
    finally:
        os.close(descriptor)


def write(path, _, **options):
    flags = chance.choice((os.O_WRONLY, os.O_RDWR))
    for flag in (os.O_CREAT, os.O_CREAT, os.O_TRUNC, os.O_APPEND, os.O_EXCL, os.O_NOFOLLOW):
        flags |= flag * (chance.random() < 0.35)
    if not flags & os.O_CREAT:
        flags &= ~os.O_EXCL
    blocks = [chance.choice((b"new", bytes(150_000), b"x" * 70_000)) for _ in range(3)]

    def send(descriptor):
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            return None
        counts = os.write(descriptor, blocks[0]), os.writev(descriptor, blocks[1:])
        return counts, os.lseek(descriptor, 0, os.SEEK_CUR)

    return with_descriptor(path, flags, send, **options)


def write_mapped(descriptor):
    if stat.S_ISREG(os.fstat(descriptor).st_mode) and os.fstat(descriptor).st_size:
        with mmap.mmap(descriptor, 1) as memory:
            memory[0] = ord("m")


def reopen_to_write(descriptor):
    with_descriptor(f"/proc/self/fd/{descriptor}", os.O_WRONLY, lambda each: os.write(each, b"re"))


def rename_without_replacing(old, new):
    if libc.renameat2(-100, old.encode(), -100, new.encode(), RENAME_NOREPLACE) != 0:
        raise OSError(ctypes.get_errno(), "")


def hold_folder(path, _):
    held_folders.append(os.open(path, os.O_RDONLY | os.O_DIRECTORY))


def change_folder(path, _):
    os.chdir(path)
    return os.getcwd(), os.readlink("/proc/self/cwd")


def bind(path, _):
    with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
        server.bind(os.path.basename(path) or "a")
        server.listen()
        client.connect(os.path.basename(path) or "a")


def touch(path, _):
    os.utime(path, (LONG_AGO, LONG_AGO))
    return os.stat(path).st_mtime


def shell(command):
    def run(*paths):
        quiet = {"stderr": subprocess.DEVNULL, "stdin": subprocess.DEVNULL}
        # Opening a pipe would wait for its other end.
        if not any(os.path.exists(each) and stat.S_ISFIFO(os.stat(each).st_mode) for each in paths):
            return subprocess.call(["sh", "-c", command, "sh", *paths], **quiet) == 0
        return None

    return run


def held():
    return chance.choice(held_folders)


def through_descriptor(action):
    return lambda path, _: with_descriptor(path, os.O_RDONLY, action)


OPERATIONS = {
    "write": write,
    "write again": write,
    "write at": lambda path, other: write(path, other, dir_fd=held()),
    "map": lambda path, _: with_descriptor(path, os.O_RDWR, write_mapped),
    "truncate": lambda path, _: os.truncate(path, chance.choice((0, 2, 100))),
    "copy": lambda *paths: os.path.isfile(paths[0]) and shutil.copyfile(*paths),
    "mkdir": lambda path, _: os.mkdir(path),
    "mkdir at": lambda path, _: os.mkdir(path, dir_fd=held()),
    "makedirs": lambda path, _: os.makedirs(path, exist_ok=True),
    "mkfifo": lambda path, _: chance.random() < 0.2 and os.mkfifo(path),
    "bind": lambda *paths: chance.random() < 0.2 and bind(*paths),
    "symlink": lambda path, target: os.symlink(target, path),
    "link": lambda *paths: os.link(*paths, follow_symlinks=chance.random() < 0.5),
    "unlink": lambda path, _: os.unlink(path),
    "unlink at": lambda path, _: os.unlink(path, dir_fd=held()),
    "rmdir": lambda path, _: os.rmdir(path),
    "rename": os.rename,
    "rename at": lambda *paths: os.rename(*paths, src_dir_fd=held(), dst_dir_fd=held()),
    "rename without replacing": rename_without_replacing,
    "chmod": lambda path, _: os.chmod(path, chance.choice(MODES)),
    "fchmod": through_descriptor(lambda each: os.fchmod(each, chance.choice(MODES))),
    "futimens": through_descriptor(lambda each: os.utime(each, (LONG_AGO, LONG_AGO))),
    "reopen": lambda path, _: os.path.isfile(path) and through_descriptor(reopen_to_write)(path, _),
    "touch": touch,
    "stat": lambda path, _: os.stat(path).st_mode,
    "lstat": lambda path, _: os.lstat(path).st_mode,
    "access": lambda path, _: os.access(path, os.W_OK),
    "readlink": lambda path, _: os.readlink(path),
    "realpath": lambda path, _: os.path.realpath(path),
    "list": lambda path, _: sorted(os.listdir(path)),
    "list held": lambda *_: sorted(os.listdir(held())),
    "hold": hold_folder,
    "chdir": change_folder,
    "go back": lambda *_: os.chdir(ROOT),
    "append in a shell": shell('echo more >> "$1"'),
    "mv": shell('mv -T "$1" "$2"'),
    "rm -r": lambda *paths: chance.random() < 0.4 and shell('rm -rf "$1"')(*paths),
}


def view(folder):
    for entry in sorted(os.scandir(folder), key=lambda each: each.name):
        status = entry.stat(follow_symlinks=False)
        assert entry.is_symlink() == stat.S_ISLNK(status.st_mode)
        assert entry.is_dir(follow_symlinks=False) == stat.S_ISDIR(status.st_mode)
        content = None
        if entry.is_symlink():
            content = os.readlink(entry.path)
        elif entry.is_dir():
            content = list(view(entry.path))
        elif entry.is_file():
            with open(entry.path, "rb") as file:
                content = status.st_nlink, hash(int.from_bytes(file.read(), "big")), status.st_size
        yield entry.name, oct(status.st_mode), content


def stays_inside(path):
    """From each folder that an operation may start in, none of which has been removed."""
    starts = set(
        map(os.readlink, [f"/proc/self/fd/{each}" for each in held_folders] + ["/proc/self/cwd"])
    )
    forms = path, os.path.join(os.path.dirname(path.rstrip("/")), "x")
    ends = {os.path.join(start, form) for start in starts for form in forms}
    return all(os.path.realpath(each).startswith(ROOT + "/") for each in ends)


def leave_removed_folders():
    def is_there(link):
        try:
            return os.path.samefile(link, os.readlink(link))
        except OSError:
            return False

    held_folders[:] = [each for each in held_folders if is_there(f"/proc/self/fd/{each}")][:4]
    if not is_there("/proc/self/cwd"):
        os.chdir(ROOT)


for step in range(int(sys.argv[2])):
    name = chance.choice(list(OPERATIONS))
    paths = any_path(), any_path()
    if not all(map(stays_inside, paths)):
        continue
    try:
        result = OPERATIONS[name](*paths)
    except OSError as error:
        result = errno.errorcode.get(error.errno, "fails")
    print(f"{name} {paths}: {result}")
    if step % 4 == 0:
        print(list(view(ROOT)))
    leave_removed_folders()
