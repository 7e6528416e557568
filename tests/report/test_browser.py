"""The page in a real Chromium, with names that try to be markup."""

import json
import os
import re
import shutil
import subprocess
from html import unescape

import pytest

from rllib_pgsl.report.page import render

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
NAMES = ["<script>x()</script>", "</script><b>b", '<a href="#">a</a>', "W" * 90]
WIDTHS = [360, 1280]
# Frames, because a headless window cannot be as narrow as a phone.
PROBE = """
<script>
  onload = () => document.body.textContent = JSON.stringify(Array.from(frames, frame => {
    const all = selector => [...frame.document.querySelectorAll(selector)];
    const root = frame.document.documentElement;
    return {
      overflow: root.scrollWidth - root.clientWidth,
      spilt: all("td, th").filter(cell => cell.scrollWidth > cell.clientWidth + 1).length,
      undrawn: all(".plot").filter(plot => !plot.querySelector(".trace, .hm")).length,
      scripts: all("script:not([type])").length,
      links: all("a, [src]").length,
      ticks: all(".ytick").map(tick => tick.textContent),
      rows: all("tbody th").map(cell => cell.textContent),
    };
  }));
</script>
"""

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on PATH")


@pytest.fixture(scope="module", params=[{}, {"prior": True, "bars": 300}], ids=["plain", "prior"])
def views(request, tmp_path_factory, write_run):
    folder = tmp_path_factory.mktemp("run")
    run = {"name": NAMES[0], "assets": NAMES, "methods": NAMES, "epsilons": [0, 0.1]}
    summary = write_run(folder, **run, **request.param)
    (folder / "report.html").write_text(render(folder, summary), encoding="utf-8")
    frames = "".join(f'<iframe src="report.html" width="{width}"></iframe>' for width in WIDTHS)
    (folder / "probe.html").write_text(PROBE + frames)
    command = [
        CHROMIUM,
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--allow-file-access-from-files",
        f"--user-data-dir={folder / 'profile'}",
        *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
        *("--dump-dom", (folder / "probe.html").as_uri()),
    ]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    return json.loads(unescape(re.search("<body>(.*)</body>", dom, re.DOTALL).group(1)))


def test_every_chart_is_drawn_and_nothing_scrolls_sideways(views):
    faults = [(view["undrawn"], view["overflow"], view["spilt"]) for view in views]
    assert faults == [(0, 0, 0)] * len(WIDTHS)


def test_names_stay_text_in_tables_and_in_charts(views):
    laptop = views[-1]
    assert (laptop["scripts"], laptop["links"]) == (2, 0)  # Plotly, and the call to it.
    assert {*NAMES} <= {*laptop["rows"]}
    assert {*NAMES[:3]} <= {*laptop["ticks"]}
