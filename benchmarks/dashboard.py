"""Waiting times in the dashboard, in Chromium."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from playwright.sync_api import Page, sync_playwright

from benchmarks.labelling import shuffled
from benchmarks.measure import print_table
from benchmarks.over_http import csv_file, serving
from tests.dashboard.browsing import settle, visit
from tests.server import Server
from weightd.schema import Json

# Milliseconds from a step until the page is drawn with other content, and is not busy.
_TIMED = """async ([selector, step]) => {
  const shown = () => document.querySelector(selector)?.textContent;
  const [before, start] = [shown(), performance.now()];
  if (step.startsWith("#")) location.hash = step;
  else document.activeElement.dispatchEvent(new KeyboardEvent("keydown", {key: step}));
  do await new Promise(requestAnimationFrame);
  while (shown() === before || document.querySelector("[aria-busy=true]"));
  await new Promise(requestAnimationFrame);
  return performance.now() - start;
}"""
_BYTES = 'performance.getEntriesByType("resource").reduce((sum, it) => sum + it.transferSize, 0)'


def run(folder: Path) -> None:
    with serving() as server, sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which("google-chrome")
        browser = playwright.chromium.launch(executable_path=program, args=["--no-proxy-server"])
        page = browser.new_page()
        print_table("Seconds to the next row to label", list(next_rows(page, server, folder)))
        print_table("Tabs of a 40 × 40 map of mnist5k", list(map_tabs(page, server, folder)))


def next_rows(page: Page, server: Server, folder: Path) -> Iterator[Json]:
    """After 500 labels of banking77, a key every half second."""
    texts, labels = shuffled(folder, "banking77", 0)
    for encoder in (None, "minilm"):
        model = server.create(input={"encoder": encoder})
        server.post(f"{model}/pool", {"texts": texts})
        server.post(f"{model}/learn", {"texts": texts[:500], "labels": labels[:500]})
        server.get(f"{model}/suggestions", wait=600)
        visit(page, server, model, "label")
        times = []
        for _ in range(40):
            time.sleep(0.5)
            times.append(page.evaluate(_TIMED, [".cells", "1"]) / 1000)
        yield {"encoder": encoder or "none", "median": median(times), "longest": max(times)}


def map_tabs(page: Page, server: Server, folder: Path) -> Iterator[Json]:
    """A first visit may wait for a trainer's analysis, whose result a second one finds stored."""
    model = server.trained(csv_file(folder, "mnist5k"), "som", rows=40, cols=40)
    visit(page, server, model, "settings")
    tabs, line = [tab.lower() for tab in page.locator(".tabs a").all_inner_texts()], {}
    for turn in ("first", "second"):
        for tab in tabs:
            page.evaluate("performance.clearResourceTimings()")
            seconds = page.evaluate(_TIMED, ["main", f"#{model.removeprefix('/v1')}/{tab}"]) / 1000
            settle(page)
            figures = {f"{turn} visit, s": seconds, "MB": page.evaluate(_BYTES) / 1e6}
            line[tab] = line.get(tab, {"tab": tab}) | figures
    yield from line.values()
