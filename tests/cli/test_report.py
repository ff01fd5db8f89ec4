"""The page, in a real browser."""

import html
import json
import pickle
import random
import re
import shutil
import subprocess

import pytest
from conftest import MIB, ROOT, caulk, refusal
from recording import Recording, line
from test_snapshot import BASE, event, segment

BROWSER = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
needs_browser = pytest.mark.skipif(not BROWSER, reason="there is no Chromium or Chrome")
DEMO = ROOT / "examples/sudden_request.trace"
MOST_BYTES = 5e6
HELPERS = """
    const text = (id) => document.getElementById(id).textContent;
    const texts = (selector) => [...document.querySelectorAll(selector)].map((e) => e.textContent);
    const click = (id) => $(id).click();
    const key = (key, more) =>
      $("chart").dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true, ...more }));
    // At a share of the chart's width, just above its floor.
    const over = (share) => {
      const { left, top } = $("chart").getBoundingClientRect();
      return { clientX: left + explorer.chart.xOf(share), clientY: top + StackedChart.FLOOR - 2 };
    };
    const pointer = (type, share) =>
      $("chart").dispatchEvent(new PointerEvent(`pointer${type}`, over(share)));
    const drag = (from, to) => (pointer("down", from), pointer("move", to), pointer("up", to));
    // Gives whether the page is left to scroll.
    const wheel = (share, deltaY) => $("chart").dispatchEvent(
      new WheelEvent("wheel", { ...over(share), deltaY, cancelable: true }));
    const slide = (to) => {
      $("moment").value = to;
      $("moment").dispatchEvent(new Event("input"));
      return text("now");
    };
    const view = () => [explorer.viewport.left, explorer.viewport.right].map(Math.round);
    // What is written on the chart, in a new drawing.
    const labels = () => {
      const written = [];
      $("chart").getContext("2d").fillText = (label) => written.push(label);
      explorer.draw();
      return written.filter((label) => !label.endsWith("B"));
    };
    const shows = (id, name) => {
      const pixels = $(id).getContext("2d").getImageData(0, 0, $(id).width, $(id).height).data;
      const probe = make("canvas").getContext("2d");
      probe.fillStyle = colour(name);
      probe.fillRect(0, 0, 1, 1);
      const wanted = new Uint32Array(probe.getImageData(0, 0, 1, 1).data.buffer)[0];
      return new Uint32Array(pixels.buffer).includes(wanted);
    };
"""
LOGITS = {
    "name": "outputs[…]['logits']",
    "through": "graph",
    "shape": [8, 256, 4096],
    "dtype": "float16",
    "module": "model.lm_head",
    "kept_at": {"file": "train.py", "line": 21, "text": "outputs.append(logits)"},
}


@pytest.fixture
def report(tmp_path):
    def write_page(*arguments):
        page = tmp_path / "report.html"
        run = caulk("report", *arguments, "-o", page)
        assert (run.returncode, run.stdout) == (0, ""), run.stderr
        return page

    return write_page


def evaluate(page, expression, *flags):
    """Gives the value of a script's expression, once the page has drawn itself."""
    answer = f"JSON.stringify({expression})"
    script = f"<script>{HELPERS} document.body.dataset.answer = {answer};</script>"
    probed = page.with_name("probed.html")
    probed.write_text(page.read_text().replace("</body>", script + "</body>"))
    command = [BROWSER, "--headless", "--no-sandbox", f"--user-data-dir={page.parent}/profile"]
    command += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command += ["--enable-logging=stderr", "--window-size=1400,900", *flags]
    command += ["--dump-dom", probed.as_uri()]
    run = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert not re.findall("Uncaught.*", run.stderr)
    return json.loads(html.unescape(re.search('<body data-answer="(.*?)"', run.stdout)[1]))


def leaky_snapshot(holder=LOGITS, **notes):
    """Each of 10 steps lasts a second, keeps 16 MiB under one name, and uses 4 more for a while."""

    def from_line(number):
        return {"frames": [{"filename": "/work/train.py", "name": "main", "line": number}]}

    events = [event("segment_alloc", 0, 200)]
    for step in range(10):
        work = [
            event("alloc", 16 * step, 16) | from_line(20),
            event("alloc", 180, 4) | from_line(22),
        ]
        work += [event("free_completed", 180, 4)]
        events += [each | {"time_us": 1 + step * 1_000_000 + i} for i, each in enumerate(work)]
    events[0]["time_us"] = 1
    events.append({"action": "oom", "size": 90 * MIB, "device_free": 0, "time_us": 10_000_001})
    named = holder | {"addresses": [BASE + 16 * step * MIB for step in range(10)]}
    device = {"holders": [named], "are_names_of_refusal": True, "has_wrapped": False} | notes
    return pickle.dumps(
        {
            "segments": [segment(0, *[16] * 10, -40)],
            "device_traces": [events],
            "caulk": {"devices": [device]},
        }
    )


@needs_browser
def test_the_verdict_the_failure_and_the_stranded_memory_are_shown_at_any_moment(report):
    found = evaluate(
        report(DEMO),
        """[text("verdict"), text("now"), shows("chart", "fail"), shows("map", "stranded"),
            text("trials").includes("expandable_segments:True"), texts("#axes button"),
            /pinned/.test(document.body.innerText), text("parts").includes("stranded"),
            slide(4), shows("map", "stranded"), (click("to-focus"), text("now"))]""",
    )
    at_the_failure = "After event 6: 128.7 MiB in use, 4.32 GiB reserved."
    assert found[:8] == ["fragmentation", at_the_failure, True, True, True, [], False, True]
    assert found[8:] == [
        "After event 4: 4.32 GiB in use, 4.32 GiB reserved.",
        False,
        at_the_failure,
    ]


@needs_browser
def test_a_name_is_in_the_legend_the_tooltips_and_the_table_in_one_colour(report, write):
    legend, table, chart_tip, map_tip, colours, notes = evaluate(
        report(write(leaky_snapshot())),
        """[texts("#legend li"), texts("#holders tr"), (pointer("move", 1), text("tooltip")),
            ($("map").dispatchEvent(new PointerEvent("pointermove", {
              clientX: $("map").getBoundingClientRect().left + 5,
              clientY: $("map").getBoundingClientRect().top + 5 })), text("tooltip")),
            ["chart", "map"].map((id) => [shows(id, "band-1"), shows(id, "band-2")]),
            text("chart-notes")]""",
    )
    # What was freed before the names were taken goes by its place.
    assert legend[1:3] == ["train.py:22 in main0 B", "outputs[…]['logits'] graph160.0 MiB"]
    facts = [LOGITS["name"], "autograd graph", "[8, 256, 4096] float16", "model.lm_head"]
    facts += ["kept at train.py:21", "outputs.append(logits)"]
    for shown in (*table, chart_tip, map_tip):
        assert [fact for fact in facts if fact not in shown] == []
    assert len(table) == 1 and "10 blocks" in table[0] and "A block of 16.00 MiB" in map_tip
    assert colours == [[True, True], [True, False]]
    assert "at the last refused request" in notes and "wrapped" not in notes


@needs_browser
def test_the_axis_shows_steps_and_can_show_time_or_events(report, write):
    found = evaluate(
        report(write(leaky_snapshot(has_wrapped=True))),
        """[text("chart-notes"), text("now"), slide(0), slide(8),
            ...[...$("axes").children].map((each) => (each.click(), [each.textContent, labels()])),
           ]""",
    )
    assert "The history has wrapped" in found[0]
    assert found[1].startswith("Step 10, at 9.000 s, after event 31: 160.0 MiB in use")
    assert found[2].startswith("Before step 1, at 0.000 s")
    assert found[3].startswith("Step 3, at 2.000 s, after event 8: 48.00 MiB in use")
    assert [(name, labels[:3]) for name, labels in found[4:]] == [
        ("Steps", ["step 1", "step 2", "step 4"]),
        ("Time", ["0 s", "2 s", "4 s"]),
        ("Events", ["event 0", "5", "10"]),
    ]


@needs_browser
def test_every_way_to_zoom(report, trace):
    # With its one segment, this has 1,000 moments. The peak is at the last.
    page = report(trace(";".join(f"alloc b{i} 512" for i in range(998))))
    moves = {
        "": [0, 1000],
        "drag(0.6, 0.2)": [200, 600],
        'click("later")': [400, 800],
        'key("ArrowLeft", { shiftKey: true })': [200, 600],
        "wheel(0.25, -200)": [250, 450],
        'click("zoom-out")': [150, 550],
        'click("zoom-reset")': [0, 1000],
        'key("+")': [500, 1000],
        'key("0", { ctrlKey: true })': [500, 1000],
        'key("0")': [0, 1000],
        "wheel(0, -9000)": [0, 8],
        'click("to-focus")': [992, 1000],
        "wheel(0, 9000)": [0, 1000],
    }
    views = ", ".join(f"({move or 0}, view())" for move in moves)
    *found, scrolls, clicked, stepped = evaluate(
        page,
        f"""[{views}, [wheel(0.5, 100), wheel(0, -9000)], (drag(0.3, 0.3), text("now")),
             (key("ArrowRight"), text("now"))]""",
    )
    assert dict(zip(moves, found, strict=True)) == moves
    assert scrolls == [True, False]
    assert "fter event 2:" in clicked and "fter event 3:" in stepped


def churn(run, events, file="/work/train.py", places=50):
    """Adds random requests and frees, and gives the bytes in use after each count of them."""
    slot, slots = 8 * MIB, 256
    run.lines += ["layout", f"segment 0x0 {slot * slots}"]
    stacks = [run.field(line(number, file)) for number in range(places)]
    choices, sizes, in_use = random.Random(1), {}, [0]
    for _ in range(events):
        address = choices.randrange(slots) * slot
        if address in sizes:
            run.free(f"{address:#x}")
            in_use.append(in_use[-1] - sizes.pop(address))
        else:
            sizes[address] = choices.randrange(2 * MIB, slot)
            run.add(f"alloc {address:#x} {sizes[address]} {choices.choice(stacks)}")
            in_use.append(in_use[-1] + sizes[address])
    return in_use


@needs_browser
def test_a_long_history_is_drawn_from_real_moments_the_fullest_of_each_stretch(report, tmp_path):
    run = Recording()
    in_use = churn(run, 600_000)
    page = report(run.save(tmp_path / "long"))
    assert page.stat().st_size < MOST_BYTES
    stretch, moments, totals, drawn_peak, tabled, notes = evaluate(
        page,
        """(({ timeline, viewport, point }) => [
              report.chapters[0].chart.timeline.stretch,
              timeline.moments,
              timeline.moments.map((_, i) => sum(timeline.stack.map((b) => timeline.bands[b][i]))),
              Math.max(...viewport.columns(300, timeline.inUse).map((i) => timeline.inUse[i])),
              sum(timeline.holdingsAt(point).map((each) => each.bytes)),
              [text("chart-notes"), text("map-notes"), (slide(300_100), text("map-notes"))],
           ])(explorer)""",
    )
    assert stretch > 1 and len(moments) > 10_000
    assert totals == [in_use[moment] for moment in moments]
    fullest = {}
    for moment, total in zip(moments, totals, strict=True):
        fullest[moment // stretch] = max(total, fullest.get(moment // stretch, 0))
    starts = range(0, len(in_use), stretch)
    assert list(fullest.values()) == [max(in_use[at : at + stretch]) for at in starts]
    assert drawn_peak == tabled == max(in_use)
    peak = in_use.index(drawn_peak)
    assert set(range(max(0, peak - 10_000), peak)) <= set(moments)
    # The map has the peak exactly, and owns up where it has only a moment nearby.
    assert [f"fullest of {stretch} events" in notes[0], "nearest" in notes[1]] == [True, False]
    assert "nearest moment that has a map" in notes[2]


def test_many_devices_with_long_names_stay_within_the_size(report, tmp_path):
    run = Recording(*(f"caveat {i}{'<' * 4000}" for i in range(100)))
    for device in range(9):
        run.add(f"device {device}")
        churn(run, 30_000, file="<" * 500, places=600)
    assert MOST_BYTES / 2 < report(run.save(tmp_path / "wide")).stat().st_size < MOST_BYTES


@needs_browser
def test_the_largest_holders_get_bands_and_the_table_sums_the_rest(report, tmp_path):
    run = Recording()
    for number in range(1, 16):
        run.alloc(10 * number, line(number))
    legend, table = evaluate(
        report(run.save(tmp_path / "many")), '[texts("#legend li"), texts("#holders tr")]'
    )
    own = {f"train.py:{number} in main{10 * number}" for number in range(6, 16)}
    assert {re.sub(r"\.0+ MiB", "", each) for each in legend[1:]} == own | {"everything else150"}
    assert len(table) == 13 and table[-1] == "the rest · 3 blocks60.00 MiB"


@needs_browser
def test_the_verdict_shows_its_holders_its_tips_and_a_survival(report, write):
    held_by = [LOGITS | {"bytes": MIB, "blocks": 3, "kept_at": "a.py:7", "source": "keep(x)"}]
    before, held, colour, tips, after = evaluate(
        report(write(leaky_snapshot())),
        f"""((chapter) => {{
              const before = $("survived").hidden;
              chapter.findings[0].held_by = {json.dumps(held_by)};
              chapter.tips = ["A tip."];
              chapter.failure.survived = true;
              showChapter(0);
              const colour = $("held-by").querySelector(".holder").style.cssText;
              return [before, text("held-by"), colour, texts("#tips li"), $("survived").hidden];
            }})(report.chapters[0])""",
    )
    assert held.startswith(LOGITS["name"]) and held.endswith("kept at a.py:7keep(x)1.00 MiB")
    assert "--band-1" in colour and tips[-1] == "A tip." and (before, after) == (True, False)


@needs_browser
def test_light_dark_and_narrow(report, write):
    long = "x" * 150
    page = report(write(leaky_snapshot(LOGITS | {"name": long, "module": long})))
    # Headless Chromium has no window under 500 pixels wide, so the body stands for a phone.
    expression = """[getComputedStyle(document.body).backgroundColor, shows("chart", "band-1"),
        (document.body.style.width = "340px", document.body.scrollWidth)]"""
    light = evaluate(page, expression, "--window-size=500,800")
    dark = evaluate(
        page, expression, "--window-size=500,800", "--blink-settings=preferredColorScheme=0"
    )
    assert (light, dark) == (["rgb(244, 245, 247)", True, 340], ["rgb(18, 21, 26)", True, 340])


@needs_browser
def test_text_from_a_trace_stays_text(report, tmp_path):
    name = "<!--<script><img src=x onerror=window.hit=1>&amp;.py"
    run = Recording("caveat </script><b>/*SCRIPT*/")
    for number in (1, 2):
        run.alloc(5, line(number, name))
    found = evaluate(
        report(run.save(tmp_path / "<i>")),
        '[document.querySelectorAll("img, b, i").length, text("holders"), text("caveats")]',
    )
    assert found[0] == 0 and name in found[1] and "</script><b>/*SCRIPT*/" in found[2]


@needs_browser
def test_names_and_source_stay_text_of_a_bounded_length(report, write):
    markup = "</script><img src=x>\u202e"
    holder = dict.fromkeys(["function", "dtype"], markup + "é" * 5000)
    # Any other markup in a name is taken for the job's data.
    holder |= dict.fromkeys(["name", "module"], "<img src=x>." + "é" * 200)
    holder["kept_at"] = {"file": "d/" * 100 + "a.py", "line": 2, "text": holder["dtype"]}
    holder["target"] = "é" * 200
    images, table, tooltip, selection = evaluate(
        report(write(leaky_snapshot(holder | {"shape": [1] * 1000}))),
        """[(pointer("move", 1), document.images.length), text("holders"), text("tooltip"),
            ["#legend .name", "#holders code"].map(
              (each) => getComputedStyle(document.querySelector(each)).userSelect)]""",
    )
    assert images == 0 and selection == ["auto", "auto"]
    for shown in (table, tooltip):
        assert shown.count("<img src=x>") == shown.count("é…") == 5
        assert shown.count("</script>") == 3
        assert "d/a.py:2" in shown and "\u202e" not in shown and len(shown) < 1000


@needs_browser
def test_each_device_has_its_view(report, trace):
    page = report(trace("alloc a 3MiB;alloc b 1;device 1;alloc a 6GiB;oom 2GiB room=7GiB"))
    state = '[text("verdict"), text("now").split(": ")[1].split(" in use")[0]]'
    found = evaluate(page, f'[{state}, ($("devices").lastChild.click(), {state})]')
    assert found == [["too large", "6.00 GiB"], ["healthy", "3.00 MiB"]]


@needs_browser
def test_a_snapshot_with_no_history_has_one_moment(report, write):
    page = report(write(pickle.dumps({"segments": [segment(0, 10, -10)]})))
    found = evaluate(page, '[text("now"), shows("chart", "band-1"), $("zoom-in").disabled]')
    assert found == ["After event 0: 10.00 MiB in use, 20.00 MiB reserved.", True, True]


def test_the_page_needs_no_network_and_never_replaces_its_input(report, trace):
    assert not re.search(r"https?:|src=|href=|url\(", report(DEMO).read_text())
    path = trace("alloc a 1")
    assert "is the input" in refusal("report", path, "-o", path)
