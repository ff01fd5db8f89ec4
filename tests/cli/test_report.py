"""The page, in a real browser."""

import html
import json
import re
import shutil
import subprocess

import pytest
from conftest import ROOT, caulk, refusal
from recording import Recording, line

BROWSER = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
needs_browser = pytest.mark.skipif(not BROWSER, reason="there is no Chromium or Chrome")
DEMO = ROOT / "examples/sudden_request.trace"
HELPERS = """
    const text = (id) => document.getElementById(id).textContent;
    const slide = (to) => {
      $("moment").value = to;
      $("moment").dispatchEvent(new Event("input"));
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
    script = f"<script>{HELPERS} document.title = JSON.stringify({expression});</script>"
    probed = page.with_name("probed.html")
    probed.write_text(page.read_text().replace("</body>", script + "</body>"))
    command = [BROWSER, "--headless", "--no-sandbox", f"--user-data-dir={page.parent}/profile"]
    command += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command += [*flags, "--dump-dom", probed.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    return json.loads(html.unescape(re.search("<title>(.*?)</title>", dom)[1]))


@needs_browser
def test_the_verdict_the_failure_and_the_pin_are_shown_and_any_moment_can_be(report):
    found = evaluate(
        report(DEMO),
        """[text("verdict"), text("now"), shows("chart", "fail"), shows("map", "pin"),
            text("trials").includes("expandable_segments:True"),
            (slide(timeline.first + 4), text("now")), shows("map", "pin")]""",
    )
    assert found == [
        "fragmentation",
        "After event 6: 128.7 MiB in use, 4.32 GiB reserved.",
        True,
        True,
        True,
        "After event 4: 4.32 GiB in use, 4.32 GiB reserved.",
        False,
    ]


@needs_browser
def test_light_dark_and_narrow(report):
    expression = """[getComputedStyle(document.body).backgroundColor,
                     document.documentElement.scrollWidth <= innerWidth]"""
    light = evaluate(report(DEMO), expression, "--window-size=400,800")
    dark = evaluate(report(DEMO), expression, "--blink-settings=preferredColorScheme=0")
    assert (light, dark) == (["rgb(244, 245, 247)", True], ["rgb(18, 21, 26)", True])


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
def test_a_long_trace_makes_a_small_page_whose_map_is_right(report, trace):
    steps = (f"alloc a {1 + i % 7}MiB;alloc b 1MiB;free a;free b" for i in range(100_000))
    page = report(trace("alloc w 100MiB;" + ";".join(steps)))
    assert page.stat().st_size < 5e6
    now = evaluate(page, '[text("now"), (slide(200000), text("now"))]')
    assert "108.0 MiB in use" in now[0] and re.search(r": 10\d\.0 MiB in use", now[1])


@needs_browser
def test_each_device_has_its_view(report, trace):
    page = report(trace("alloc a 3MiB;alloc b 1;device 1;alloc a 6GiB;oom 2GiB room=7GiB"))
    expression = '[text("verdict"), ($("devices").lastChild.click(), text("verdict"))]'
    assert evaluate(page, expression) == ["too large", "healthy"]


def test_the_page_needs_no_network_and_never_replaces_its_input(report, trace):
    assert not re.search(r"https?:|src=|href=|url\(", report(DEMO).read_text())
    path = trace("alloc a 1")
    assert "is the input" in refusal("report", path, "-o", path)
