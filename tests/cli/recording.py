"""Writes the trace of a made-up program, with stacks."""

from conftest import MIB

TORCH = "/env/lib/python3.12/site-packages/torch"
MODULE = (f"{TORCH}/nn/modules/module.py", 1787, "_call_impl")


def line(number, file="/work/train.py", function="main"):
    return [(file, number, function)]


def layer(number, caller):
    return [("/work/model.py", number, "forward"), MODULE, *caller]


def optimizer(caller):
    return [(f"{TORCH}/optim/adam.py", 182, "_init_group"), *caller]


def weights(caller):
    return [(f"{TORCH}/nn/modules/linear.py", 106, "__init__"), *caller]


def word(text):
    return "".join(f"%{ord(c):02X}" if c <= " " or c in "%#" else c for c in text) or "%"


class Recording:
    def __init__(self, *first_lines):
        self.lines = ["caulk-trace 1", *first_lines]
        self.frames, self.stacks = {}, {}

    def add(self, text):
        self.lines.append(text)

    def field(self, stack):
        for frame in stack:
            if frame not in self.frames:
                file, number, function = frame
                self.frames[frame] = len(self.frames)
                self.add(f"frame {self.frames[frame]} {word(file)} {number} {word(function)}")
        key = " ".join(str(self.frames[frame]) for frame in stack)
        if key not in self.stacks:
            self.stacks[key] = len(self.stacks)
            self.add(f"stack {self.stacks[key]} {key}")
        return f"stack={self.stacks[key]}"

    def alloc(self, mib, stack=(), verb="alloc", more=""):
        field = self.field(stack)
        name = f"b{len(self.lines)}"
        self.add(f"{verb} {name} {int(mib * MIB)} {field} {more}")
        return name

    def free(self, *names):
        self.lines += [f"free {name}" for name in names]

    def oom(self, mib, stack, room_mib):
        self.add(f"oom {int(mib * MIB)} {self.field(stack)} room={room_mib}MiB")

    def note(self, subject, **fields):
        """A line of the flight recorder's notes. In a key, `__` stands for a dot."""
        pairs = (f"{key.replace('__', '.')}={word(str(value))}" for key, value in fields.items())
        self.add(" ".join([subject, *pairs]))

    def name(self, name, blocks, **fields):
        number = len(self.lines)
        self.note(f"holder {number}", name=name, **fields)
        self.lines += [f"holds {number} {block}" for block in blocks]

    def die(self, mib, stack, room_mib):
        """The failure that ends a job under `caulk run`. The names that follow are of then."""
        self.oom(mib, stack, room_mib)
        self.note("process", id="job", occasion="fatal_failure")
        self.add("names_of_refusal")

    def step(self, scale=1):
        """A forward and a backward pass."""
        saved = [self.alloc(8 * scale, layer(10 + i % 3, line(20))) for i in range(6)]
        for each in reversed(saved):
            self.free(self.alloc(8 * scale), each)

    def save(self, path):
        path.write_text("\n".join(self.lines) + "\n", errors="surrogateescape")
        return path
