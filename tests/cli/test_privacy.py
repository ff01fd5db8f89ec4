"""Whoever wrote a file, nothing that shows or converts it passes on what may be private."""

import json
import pickle

import pytest
from conftest import caulk, lead
from quoted_lines import ANNOTATIONS, LINES
from recording import Recording, line, word
from test_advice import ITEMS, held_once, leak
from test_convert import convert
from test_notes import noted, notes_in
from test_snapshot import mid_run


@pytest.fixture
def read(write, tmp_path):
    """Gives holders back as a conversion has them, and checks that a second changes nothing."""

    def read_holders(holders, **process):
        snapshot = noted(mid_run(), holders=holders)
        snapshot["caulk"]["process"] = process
        once = convert(write(pickle.dumps(snapshot)), tmp_path / "once.pickle")
        twice = convert(convert(once, tmp_path / "between.trace"), tmp_path / "twice.pickle")
        found = notes_in(once)["devices"][0]["holders"]
        assert notes_in(twice)["devices"][0]["holders"] == found
        return found

    return read_holders


def stored_by(text):
    return {"target": "kept", "kept_at": {"line": 1, "text": text}}


def test_a_line_loses_its_comment_and_private_literals(read):
    holders = read([stored_by(each.partition("\n")[0]) for each in LINES])
    assert [each["kept_at"]["text"] for each in holders] == list(LINES.values())


def test_a_line_is_safe_wherever_it_was_cut(read):
    text = """kept = f("Q\\"Q", rb'Q#Q', f"{d["Q"]}Q", '''Q'Q''')  # Q"""
    holders = read([stored_by(text[:length]) for length in range(4, len(text) + 1)])
    assert "Q" not in str(holders)
    assert holders[-1]["kept_at"]["text"] == """kept = f("…", '…', "…\""""


def test_a_line_that_may_begin_inside_a_string_is_left_out(read):
    (holder,) = read([stored_by('ann hunter""", lambda x: kept.append(x))')])
    assert holder["kept_at"] == {"line": 1}


def test_a_name_loses_its_private_keys(read):
    names = {
        "history['logits'][…][3].grad": "history['logits'][…][3].grad",
        "<Result>.f.<closure>.g.<cache>.….buffers()": "<Result>.f.<closure>.g.<cache>.….buffers()",
        "<the exception being handled>": "<the exception being handled>",
        "by['ann@example.com'][\"o'ann]\"][5551234567]": "by['…'][\"…\"][…]",
        "experts.ann lee.weight": "experts.…",
        "people.ann.lee@example.com": "people.…",
        "ann@example.com": "…",
    }
    holders = read([{"name": each} for each in names], are_attributes_from_code=True)
    assert [each["name"] for each in holders] == list(names.values())


def test_an_attribute_needs_the_recorders_word_or_a_place_in_the_source(read):
    holder = {"name": "net.tenants.ann.weight", **stored_by("self.tenants[who] = f('ann')")}
    assert read([holder])[0]["name"] == "net.tenants.….weight"
    assert read([holder], are_attributes_from_code=True)[0]["name"] == holder["name"]


def test_annotations_and_labels_keep_only_listed_words(save, tmp_path):
    run = Recording()
    # The label of stack 0 is that of the requests with none.
    run.field(line(0))
    for number, text in enumerate(ANNOTATIONS, start=1):
        run.add(f"mark {word(text)}")
        run.field(line(number))
        run.add(f"label {number} {word(text)}")
        run.alloc(1, line(number))
    snapshot = pickle.loads(convert(save(run), tmp_path / "out.pickle").read_bytes())
    marks = [each["name"] for each in snapshot["external_annotations"]]
    requests = (each for each in snapshot["device_traces"][0] if each["action"] == "alloc")
    assert marks == [each.get("user_metadata", "") for each in requests] == [*ANNOTATIONS.values()]


def test_no_command_shows_a_secret_from_any_field(save, tmp_path):
    run = leak(
        "kept['SECRET'].SECRET[…]",
        **ITEMS | {"target": 'kept["SECRET"]', "value": 'f("SECRET")'},
        module="net.SECRET",
        kept_at__text='kept["SECRET"].append(f("SECRET"))  # SECRET',
        last_used_at__text="g(b'SECRET')",
        dead_variable="SECRET 1",
    )
    run.note("program", untrained_module="nets['SECRET']")
    run.add("mark SECRET")
    path, page = save(run), tmp_path / "page.html"

    commands = [["diagnose"], ["diagnose", "--json"], ["replay", "--json"], ["report", "-o", page]]
    runs = [caulk(name, path, *options) for name, *options in [*commands, ["convert", "-"]]]

    assert [each.returncode for each in runs] == [0] * 5
    assert 'kept["…"].append(f("…"))' in runs[0].stdout
    assert json.dumps("kept['…'].…[…]") in page.read_text()
    assert not [each for each in runs if "SECRET" in each.stdout + each.stderr]
    assert "SECRET" not in page.read_text()


@pytest.mark.parametrize(
    ("holder", "advice"),
    [
        ({**ITEMS, "value": 'f("k")'}, "call .cpu() on each tensor that goes into kept"),
        ({**ITEMS, "value": f"f({'x, ' * 40})"}, "call .cpu() on each tensor that goes into kept"),
        ({"through": "exception", "value": 'errors["ann"]'}, "repr(error)"),
        (
            {"through": "graph", "form": "updates", "target": 'kept["ann"]'},
            "replace each tensor in it with what .detach() returns",
        ),
        (
            {
                "through": "graph",
                "form": "accumulates",
                "value": 'f("k")',
                "reaches_backward": "true",
            },
            "  part.backward()",
        ),
    ],
)
def test_advice_offers_no_code_with_a_piece_missing(save, holder, advice):
    found = lead(save(leak("kept", trains=False, **holder)))["findings"][0]["advice"]
    assert advice in found
    assert not [each for each in found.splitlines() if each.startswith("  ") and "…" in each]


@pytest.mark.parametrize("header", ['for x in f("k"):', 'for x in f("cut sho:'])
def test_a_loop_is_still_known_by_its_header(save, header):
    use = {"last_used_at__file": "a.py", "last_used_at__line": 7, "last_used_at__text": header}
    found = lead(save(held_once("ckpt", dead_variable="ckpt", **use)))
    assert "after the whole loop at a.py:7" in str(found["findings"])
