"""Every tab in Chromium. The `page` fixture fails a test on any console error."""

import os

import pytest
from playwright.sync_api import expect

from tests.dashboard.browsing import press, settle, visit
from tests.faults import ROUNDS, slow
from tests.samples import blobs, slow_run, texts
from tests.server import ROOT
from weightd.core.kinds import KINDS

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
PACKAGES, VENDOR = ROOT / "node_modules", ROOT / "service/weightd/dashboard/static/vendor"
SERIOUS = """axe.run({resultTypes: ["violations"]}).then(({violations}) => violations
  .filter((it) => ["serious", "critical"].includes(it.impact))
  .map((it) => [it.id, it.nodes[0].html]))"""
# CI tries each tab in these two; ROUNDS tries the other two as well, and for every kind.
LOOKS = [("light", 1280), ("dark", 360), *([("dark", 1280), ("light", 360)] if ROUNDS else [])]


@pytest.fixture(scope="module")
def packages():
    if not PACKAGES.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("run `npm ci` first")
    return PACKAGES


@pytest.fixture(scope="module")
def audited():
    return set()


@pytest.fixture(scope="module")
def audit(packages, audited):
    """Checks a page with axe-core, and its width on a phone."""
    script = (packages / "axe-core/axe.min.js").read_text()

    def check(page, name):
        page.evaluate("window.axe") or page.evaluate(script)
        for theme, width in LOOKS:
            page.evaluate("theme => { document.documentElement.dataset.theme = theme }", theme)
            page.set_viewport_size({"width": width, "height": 700})
            assert page.evaluate(SERIOUS) == [], (name, theme, width)
        audited.add(name)
        page.set_viewport_size({"width": 360, "height": 700})
        page.wait_for_function("() => document.documentElement.scrollWidth <= 360")

    return check


def test_the_vendored_libraries_are_the_checked_ones(packages):
    for path in "preact/dist/preact.mjs", "preact/hooks/dist/hooks.mjs", "uplot/dist/uPlot.min.css":
        assert (VENDOR / path.rpartition("/")[2]).read_bytes() == (packages / path).read_bytes()


# These four have all tabs between them.
@pytest.mark.parametrize("kind", KINDS if ROUNDS else ["perceptron", "som", "art", "pls"])
def test_every_tab_is_accessible_fits_a_phone_and_keeps_markup_as_text(
    page, site, audit, audited, kind
):
    model, data = site.create(kind), blobs()
    data |= {"labels": [MARKUP + label for label in data["labels"]]}
    data["columns"] = [MARKUP, "__proto__", "constructor", "x" * 120]
    if site.post(f"{model}/inspect", data)["problem"]:
        data = {"texts": [MARKUP + text for text in texts()["texts"]], "labels": data["labels"]}
    site.train(model, data)
    inputs = {key: cells for key, cells in data.items() if key != "labels"}
    site.results(model, **inputs)
    inputs |= {"vectors": blobs(seed=1)["vectors"]} if "vectors" in data else {}
    site.post(f"{model}/pool", inputs)
    visit(page, site, model, "training")
    for tab in page.locator(".tabs a").all_inner_texts():
        if tab in audited and tab != "Try" and not ROUNDS:
            continue
        visit(page, site, model, tab.lower())
        if tab == "Try":
            press(page, "Take a stored row")
            expect(page.locator(".headline")).to_be_visible()
        if tab in ("Try", "Data"):
            expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator(".problem").all_inner_texts() == [], tab
        assert page.locator("main img, main b").count() == 0, tab
        if ROUNDS or tab not in audited:
            audit(page, tab)


def test_the_other_pages_are_accessible(page, site, audit):
    page.goto(site.url)
    settle(page)
    audit(page, "Models")
    page.get_by_role("link", name="New model").click()
    page.locator("[type=file]").set_input_files(ROOT / "examples/tickets.csv")
    expect(page.get_by_role("button", name="Train")).to_be_visible()
    audit(page, "New")
    visit(page, site, "/v1/models/demo-weather", "map")
    page.get_by_role("button", name="Show").first.click()
    page.get_by_label("Choose row").first.check()
    audit(page, "Rows")


@slow
def test_curves_grow_keep_their_zoom_and_can_be_cancelled(page, site):
    model, run = slow_run(site)
    visit(page, site, model, "training")
    chart = page.get_by_role("group", name="Error", exact=True)
    epoch = chart.locator(".u-value").first
    expect(epoch).not_to_have_text(epoch.inner_text())
    box = chart.bounding_box()
    while not page.get_by_role("button", name="Zoom out").count():
        page.mouse.move(box["x"] + 120, box["y"] + 60)
        page.mouse.down()
        page.mouse.move(box["x"] + 250, box["y"] + 60, steps=2)
        page.mouse.up()
    page.mouse.move(0, 0)
    press(page, "Cancel")
    expect(page.locator(".run .badge")).to_have_text("cancelled")
    assert site.get(run)["state"] == "cancelled"
    press(page, "Zoom out")


def test_a_point_is_reached_by_keyboard_and_leads_to_its_row(page, site):
    data = blobs(2400)
    data["vectors"][2222][0] = -500
    visit(page, site, site.trained(data, "pca", components=3), "scores")
    expect(page.get_by_text("A sample of")).to_contain_text("from 2,400 rows")
    plot = page.get_by_role("application", name="T² and Q")
    plot.focus()
    for _ in range(105):
        page.keyboard.press("ArrowDown")
    expect(plot.get_by_role("status")).to_have_text("Row 2222, c, unusual")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog").locator("tbody tr")).to_contain_text(["-500"])


def test_a_wide_map_shows_telling_columns_and_leads_to_rows(page, site):
    data = blobs()
    model = site.trained({"vectors": [[0] * 30 + row for row in data["vectors"]]}, "som", cols=5)
    visit(page, site, model, "map")
    assert sorted(page.locator("figcaption").all_inner_texts()[:4]) == ["x30", "x31", "x32", "x33"]
    page.get_by_role("application").click(position={"x": 25, "y": 25})
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("heading", name="Unit 6")).to_be_visible()
    for name in ("Borders", "Rows", "Unusual rows", "4×"):
        press(page, name)
    page.get_by_role("button", name="Show 30 rows").last.click()
    expect(page.get_by_role("dialog")).to_contain_text("1 to 20 of 30 rows")
    expect(page.get_by_role("columnheader", name="x33")).to_be_visible()


def test_a_map_follows_a_retraining_elsewhere(page, site):
    model = site.trained(blobs(), "som", rows=6, cols=6)
    visit(page, site, model, "map")
    page.get_by_label("x0", exact=True).fill("5")
    site.call("PATCH", model, {"params": {"rows": 2, "cols": 2}})
    site.train(model)
    expect(page.get_by_text("Version 2 is live")).to_be_visible()
    unit = site.results(model, vector=[5, None, None, None])[0]["unit"]
    expect(page.get_by_role("heading", name=f"Unit {unit}")).to_be_visible()
    page.expected = ("404",)
    site.call("DELETE", model, status=204)
    expect(page.get_by_role("alert")).to_contain_text("renamed or deleted")


def test_weights_are_searched_and_hidden_units_claim_no_label(page, site):
    visit(page, site, site.trained(texts()), "weights")
    page.get_by_role("searchbox").fill("passport")
    expect(page.locator(".card h2")).to_contain_text(["travel"])
    visit(page, site, site.trained(texts(), "rnn", epochs=1), "weights")
    expect(page.locator(".card h2").first).to_have_text("Hidden unit 0")
    expect(page.locator("main")).not_to_contain_text("<s>")


def test_words_are_coloured_for_the_answer_and_a_long_text_scrolls(page, site):
    words = {"word_ngrams": [1, 1], "char_ngrams": None}
    visit(page, site, site.trained(texts(topics=("food", "sport")), input=words), "try")
    page.locator("textarea").fill(text := f"𝕏𝕏 {MARKUP} soup" + " zzz" * 5000)
    expect(page.locator(".headline")).to_have_text("food")
    expect(page.locator(".coloured")).to_have_text(text)
    expect(page.locator("mark")).to_have_text(["soup"])
    assert float(page.locator("mark").get_attribute("title")) > 0
    assert page.evaluate("document.documentElement.scrollHeight") < 1200


def test_the_theme_follows_the_system_until_one_is_chosen(page, site):
    page.emulate_media(color_scheme="dark")
    page.goto(site.url)
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    press(page, "Theme")
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "light")
