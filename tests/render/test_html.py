"""The page, in headless Chromium. `make chromium` provides one."""

import functools
import html
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from repro.render.charts import MAX_SQUARES
from repro.render.html import render_html
from repro.verdict import Outcome, Verdict
from tests.render.verdicts import full_verdict

MARKUP = """</pre></title>"><img src=/asked><script>top.ran = true</script><style>*{display:none}</style>"""
LONG = "0.123456789," * 40
FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
# A frame gives a page its own width and colour scheme, and lets this script measure it.
HARNESS = """<!doctype html><body>
<iframe src="markup.html" width="1000" style="color-scheme: light"></iframe>
<iframe src="markup.html" width="1000" style="color-scheme: dark"></iframe>
<iframe src="long.html" width="360"></iframe>
<iframe src="unescaped.html"></iframe>
<script>
function measure(frame) {
  const page = frame.contentDocument, style = (node) => frame.contentWindow.getComputedStyle(node);
  const all = (selector) => [...page.querySelectorAll(selector)];
  page.querySelectorAll("details").forEach((each) => { each.open = true; });
  return {
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    background: style(page.body).backgroundColor,
    inks: all("h1, p, a, .state, .quiet, .timeline li").map((each) => style(each).color),
    sections: all("section").filter((each) => each.offsetHeight).map((each) => each.id),
    squares: all(".squares").map((row) => [...row.children].map((each) => style(each).backgroundColor)),
    bars: all(".fill").map((each) => each.getBoundingClientRect().width),
    foreign: all("img, script, body style").length,
    text: page.body.innerText,
  };
}
onload = () => {
  const seen = {ran: window.ran === true, frames: [...document.querySelectorAll("iframe")].map(measure)};
  document.body.innerHTML = "<output></output>";
  document.querySelector("output").textContent = JSON.stringify(seen);
};
</script>"""


@pytest.fixture(scope="module")
def browsed(tmp_path_factory):
    folder, asked = tmp_path_factory.mktemp("pages"), []
    chromium = shutil.which("chromium", path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
    assert chromium, "Run `make chromium`."
    pages = {
        "harness": HARNESS,
        "markup": render_html(full_verdict(MARKUP)),
        "long": render_html(full_verdict(LONG)),
        "unescaped": render_html(full_verdict("")).replace("<main>", f"<main>{MARKUP}"),
    }
    for name, page in pages.items():
        (folder / f"{name}.html").write_text(page, encoding="utf-8")

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = [chromium, *FLAGS.split(), "--disable-component-update", f"--user-data-dir={folder / 'profile'}"]
        command += ["--no-sandbox"] if os.geteuid() == 0 else []  # it will not start as root otherwise
        url = f"http://127.0.0.1:{server.server_port}/harness.html"
        done = subprocess.run([*command, "--dump-dom", url], capture_output=True, text=True)
        server.shutdown()
    output = re.search(r"<output>(\{.*)</output>", done.stdout, re.DOTALL)
    assert output, done.stderr
    seen = json.loads(html.unescape(output[1]))
    frames = dict(zip(("light", "dark", "phone", "unescaped"), seen["frames"], strict=True))
    return frames | {"ran": seen["ran"], "asked": asked}


def luminance(colour):
    channels = [int(each) / 255 for each in re.findall(r"\d+", colour)[:3]]
    red, green, blue = (each / 12.92 if each <= 0.04045 else ((each + 0.055) / 1.055) ** 2.4 for each in channels)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def test_the_page_shows_every_part(browsed):
    page = browsed["light"]
    assert set(page["sections"]) >= {"matrix", "releases", "operators", "why", "minimal", "test", "outputs", "script"}
    mixed, clean = page["squares"]
    assert mixed[0] == mixed[1] != mixed[2] and len(clean) == MAX_SQUARES
    assert 0 < page["bars"][0] < page["bars"][1]


def test_text_from_a_report_stays_text(browsed):
    assert browsed["light"]["foreign"] == 0 and MARKUP in browsed["light"]["text"]


def test_the_policy_holds_even_if_markup_got_in(browsed):
    page = browsed["unescaped"]
    assert page["foreign"] == 3 and "matrix" in page["sections"]
    assert not browsed["ran"] and "/asked" not in browsed["asked"]


def test_it_is_readable_in_light_and_in_dark(browsed):
    assert luminance(browsed["dark"]["background"]) < 0.1 < 0.9 < luminance(browsed["light"]["background"])
    for page in (browsed["light"], browsed["dark"]):
        for ink in page["inks"]:
            darker, lighter = sorted([luminance(ink), luminance(page["background"])])
            assert (lighter + 0.05) / (darker + 0.05) >= 4.5  # WCAG's level AA


def test_nothing_is_wider_than_a_phone(browsed):
    assert browsed["phone"]["overflow"] == 0


@pytest.mark.parametrize("outcome", Outcome)
def test_a_verdict_with_no_runs_is_a_page_too(outcome):
    page = render_html(Verdict(outcome=outcome, summary="Nothing was run."))
    assert "Nothing was run." in page and "<section" not in page
