"""No comment, and no literal or key that may be private, leaves the job."""

import collections
import gc
import linecache
import pickle
import stat
import sys
import types

import pytest
from conftest import BUILD, MIB
from harness import caulk, finish, in_child, launch, mib, script, torch
from quoted_lines import ANNOTATIONS, LINES

from caulk._holders.source.syntax import SourceFile  # isort: skip
from caulk._privacy import public_annotation  # isort: skip


@pytest.fixture
def cell(monkeypatch):
    """Source that is in no file, as a notebook has it."""

    def cell_of(source):
        entry = (len(source), None, source.splitlines(keepends=True), "<cell>")
        monkeypatch.setitem(linecache.cache, "<cell>", entry)
        return SourceFile("<cell>")

    return cell_of


def test_a_line_loses_its_comment_and_private_literals(cell):
    assert {source: cell(source).line(1).text for source in LINES} == LINES


def test_annotations_keep_only_listed_words():
    assert {text: public_annotation(text) for text in ANNOTATIONS} == ANNOTATIONS


@pytest.mark.parametrize(
    ("source", "second_line"),
    [
        ('f("""a\nann # b""", lambda x: kept.append(x))  # c', '"…", lambda x: kept.append(x))'),
        ('f("""a\ncuda\n""")', '"…"'),
        ('f("a"\n  "b"  # c\n  "d")', '"…"'),
        ('x = 1\n@cached("ann")  # c\ndef f(): pass', '@cached("…")'),
        ("try: pass\nexcept errors['ann']:  # c\n  pass", "except errors['…']:"),
        (f'x = 1\nkept = f("{"ann " * 99}", x)', 'kept = f("…", x)'),
    ],
)
def test_a_line_is_read_as_a_part_of_its_file(cell, source, second_line):
    assert cell(source).line(2).text == second_line


def test_the_parts_of_a_statement_are_redacted_too(cell):
    file = cell('é = "k"; kept["ann"] = f(  # c\n  "k",\n  d["loss"])\nfor x in f("k"):\n  g("k")')
    _, store, loop = file.tree.body
    words = [file.words(each) for each in (store.targets[0], store.value, loop)]
    assert words == ['kept["…"]', "f('…', d['loss'])", "for x in f('…'):"]


def names():
    rows = [row for row in caulk.holders(seconds=600) if row.bytes >= MIB]
    return collections.Counter((row.name, row.module) for row in rows)


@in_child()
def test_a_name_has_no_key_or_attribute_that_was_made_from_data():
    who = "".join(["an", "nlee"])
    _record = {who: mib(1), f"{who}@example.com": mib(1), "logits": mib(1)}
    _by_id, _by_rank = {48213: mib(1)}, {7: mib(1)}
    _person = types.SimpleNamespace(**{who: mib(1), "loss step": mib(1)})
    _person.written_out = mib(1)
    _tenants = torch.nn.ModuleDict({who: torch.nn.Linear(512, 512, False, "cuda")})
    _phones = torch.nn.ParameterDict({"5551234567": torch.empty(MIB, device="cuda")})
    globals()[f"{who}@example.com"] = mib(1)

    assert names() == {
        ("_record['…']", None): 2,
        ("_record['logits']", None): 1,
        ("_by_id[…]", None): 1,
        ("_by_rank[7]", None): 1,
        ("_person.…", None): 2,
        ("_person.written_out", None): 1,
        ("_tenants.….weight", "_tenants.…"): 1,
        ("_phones[…]", "_phones"): 1,
        ("…", None): 1,
    }


class Meter:
    def __init__(self):
        self.only_spelt_here = mib(1)


@pytest.mark.parametrize("is_frozen", [False, True])
@in_child()
def test_an_attribute_that_a_class_spells_is_shown(is_frozen):
    if is_frozen:
        gc.freeze()
    _meter = Meter()

    assert names() == {("_meter.only_spelt_here", None): 1}


JOB = '''
    import gc, os, torch
    gc.disable()
    os.umask(0o022)
    def load(*_, **__): return torch.empty(1 << 28, dtype=torch.uint8, device="cuda")
    class Cycle:
        def __init__(self): self.parts = {"SECRET": load("SECRET"), "self": self}  # SECRET
    getattr(torch.cuda.memory, "_set_memory_metadata", len)("SECRET")
    checkpoint = load(f"SECRET{1}", token=b"SECRET")  # SECRET
    print(len(checkpoint), """SECRET
        SECRET"""[:0])
    with torch.autograd.set_detect_anomaly(True):
        weight = torch.empty(4, device="cuda", requires_grad=True)
        weight.sin().sum().backward(inputs=[weight]) or "SECRET"
    Cycle()
    history = {"SECRET": [], "labels": []}
    for step in range(100):
        with torch.profiler.record_function(f"step {step}"):
            with torch.profiler.record_function("request of SECRET"):
                history["SECRET"].append(load(15551234567))  # SECRET
'''


@pytest.mark.parametrize(
    ("options", "marks"),
    [([], {"step …"}), (["--allocator=pytorch"], {"step …"}), (["--no-names"], set())],
)
def test_a_failed_run_leaves_no_secret(tmp_path, options, marks):
    folder = tmp_path / "out"
    command = ["run", "-o", folder, *options, "--", sys.executable, script(tmp_path, JOB)]

    errors = finish(
        launch(BUILD / "bin/caulk", *command, CAULK_SIMULATED_GPU_CAPACITY="4GiB")
    ).stderr

    # Python's own traceback quotes the line that failed.
    assert "SECRET" not in errors[errors.rindex("caulk: GPU 0 ran out") :]
    assert ("chiefly <Cycle>.parts['…']" in errors) == ("--allocator=pytorch" not in options)
    for path in folder.iterdir():
        assert b"SECRET" not in path.read_bytes() and b"5551234567" not in path.read_bytes()
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
    (path,) = folder.glob("*-oom.pickle")
    annotations = pickle.loads(path.read_bytes())["external_annotations"]
    assert {each["name"] for each in annotations} == marks
    assert ('history["…"].append(load(…))' in errors) == ("--no-names" not in options)
