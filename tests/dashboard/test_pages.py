"""The dashboard in Chromium. The `page` fixture fails a test on any console error."""

import re

import pytest
from playwright.sync_api import expect

from tests.samples import as_csv, blobs, slow_run, texts
from tests.server import Server
from weightd.core.kinds import KINDS

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


def visit(page, site, model, tab):
    page.goto(f"{site.url}/#{model.removeprefix('/v1')}/{tab}")
    expect(page.locator(".tabs [aria-current]")).to_have_text(tab, ignore_case=True)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def tour(page, site, model):
    """Opens each tab in turn, and yields its name once it has loaded."""
    visit(page, site, model, "training")
    for name in page.locator(".tabs a").all_inner_texts():
        visit(page, site, model, name.lower())
        expect(page.locator("[aria-busy=true]")).to_have_count(0)
        assert page.locator(".problem").all_inner_texts() == []
        yield name


def test_from_a_key_and_an_empty_list_to_a_trained_model(page, tmp_path):
    page.expected = ("401",)
    data = blobs()
    rows = [[*vector, label] for vector, label in zip(*data.values(), strict=True)]
    file = tmp_path / "plants.csv"
    file.write_bytes(as_csv(["a", "b", "c", "d", "species"], rows))
    with Server(f"sqlite:///{tmp_path}/weightd.db", api_key="k" * 32) as site:
        policy = page.goto(site.url).headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
        for key, reason in (("wrong", "needs a key"), ("k" * 32, "not valid")):
            expect(page.get_by_role("dialog")).to_contain_text(reason)
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="No models yet")).to_be_visible()
        page.get_by_role("link", name="New model").click()
        page.get_by_label("Name", exact=True).fill("plants")
        page.locator("[value=perceptron]").check()
        page.get_by_text("Parameters (optional)").click()
        page.locator("[name=epochs]").fill("7")
        page.locator("[name=shuffle]").select_option(label="false")
        press(page, "Create model")
        page.locator("[type=file]").set_input_files(file)
        expect(page.get_by_role("alert")).to_contain_text("needs an answer for each row")
        page.get_by_label("Role of species").select_option("label")
        expect(page.get_by_role("alert")).to_have_count(0)
        page.get_by_label("Role of d").select_option("left out")
        press(page, "Train")
        expect(page.get_by_role("link", name="Versions")).to_be_visible()
        version = site.get("/v1/models/plants/versions/1")
        assert site.get("/v1/models/plants")["params"] == {"epochs": 7, "shuffle": False}
        assert (version["columns"]["numbers"], version["labels"]) == (list("abc"), list("abc"))
        page.goto("about:blank")


def test_curves_grow_during_a_run_which_can_be_cancelled(page, site):
    model, run = slow_run(site)
    visit(page, site, model, "training")
    epoch = page.get_by_role("group", name="Error", exact=True).locator(".u-value").first
    expect(epoch).not_to_have_text(epoch.inner_text())
    press(page, "Cancel")
    expect(page.locator(".run .badge")).to_have_text("cancelled")
    assert site.get(run)["state"] == "cancelled"


def test_train_again_compare_roll_back_and_delete(page, site):
    model = site.trained(texts(), epochs=3)
    visit(page, site, model, "settings")
    page.locator("[name=epochs]").fill("")
    page.locator("[name=rule]").select_option(label="averaged")
    press(page, "Save and train again")
    expect(page.locator(".run .badge")).to_have_text(["succeeded"] * 2)
    expect(page.locator(".run").first).to_contain_text("rule=averaged")
    expect(page.locator(".chart").first.get_by_text("held out")).to_have_count(2)
    assert site.get(model)["params"].get("epochs") is None
    page.get_by_label("Log scale").check()
    visit(page, site, model, "versions")
    press(page, "Roll back")
    expect(page.get_by_role("button", name="Activate")).to_be_visible()
    assert site.get(model)["active_version"] == 1
    visit(page, site, model, "settings")
    press(page, "Delete model")
    press(page, "Delete")
    expect(page.get_by_role("link", name="demo-weather")).to_be_visible()
    site.get(model, 404)


def test_an_emptied_field_does_not_switch_words_off(page, site):
    model = site.create(input={"word_ngrams": [1, 2]})
    visit(page, site, model, "settings")
    page.locator("[name=word_ngrams]").fill("")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("null for none")
    assert site.get(model)["input"] == {"word_ngrams": [1, 2]}


def test_scores_and_loadings_are_plotted_for_the_chosen_components(page, site):
    visit(page, site, site.trained(blobs(), "pca", components=3), "scores")
    page.get_by_label("Up").select_option(index=2)
    expect(page.locator(".legend")).to_have_text("abc")
    page.get_by_role("group", name="Loadings").hover()
    expect(page.locator(".readout").last).to_have_text(re.compile(r"x[0-3]"))


def test_words_are_coloured_and_one_click_corrects(page, site):
    model = site.trained(texts(), input={"word_ngrams": [1, 1], "char_ngrams": None})
    visit(page, site, model, "try")
    page.locator("textarea").fill("𝕏𝕏 zzz soup qqq")
    expect(page.locator(".headline")).to_have_text("food")
    expect(page.locator("mark")).to_have_text(["soup"])
    press(page, "sport")
    expect(page.locator(".headline")).to_have_text("sport")
    assert site.results(model, text="𝕏𝕏 zzz soup qqq")[0]["label"] == "sport"


def test_a_map_is_explored_by_mouse_keyboard_and_row(page, site):
    model = "/v1/models/demo-weather"
    visit(page, site, model, "map")
    page.get_by_role("application").click(position={"x": 25, "y": 25})
    expect(page.get_by_role("heading", name="Unit 0")).to_be_visible()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("heading", name="Unit 15")).to_be_visible()
    for layer in ("Hits", "Labels", "Clusters"):
        press(page, layer)
    expect(page.get_by_role("img", name="Component plane")).to_have_count(6)
    page.get_by_label("temperature", exact=True).fill("-6")
    row = dict.fromkeys(site.get(f"{model}/versions/1")["columns"]["numbers"]) | {"temperature": -6}
    unit = site.results(model, rows=[row])[0]["unit"]
    expect(page.get_by_role("heading", name=f"Unit {unit}")).to_be_visible()
    expect(page.get_by_role("button", name="Activity")).to_have_attribute("aria-pressed", "true")


@pytest.mark.parametrize("kind", KINDS)
def test_every_view_of_every_kind_fits_a_phone_and_keeps_markup_as_text(page, site, kind):
    page.set_viewport_size({"width": 360, "height": 700})
    model, data = site.create(kind), blobs()
    data |= {"labels": [MARKUP + label for label in data["labels"]]}
    data["columns"] = [MARKUP, "__proto__", "constructor", "x" * 120]
    if site.post(f"{model}/inspect", data)["problem"]:
        data = {"texts": [MARKUP + text for text in texts()["texts"]], "labels": data["labels"]}
    site.train(model, data)
    for tab in tour(page, site, model):
        if tab == "Try":
            press(page, "Take a stored row")
            expect(page.locator(".headline")).to_be_visible()
        if tab in ("Try", "Data"):
            expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("main img, main b").count() == 0, tab
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, tab


def test_markup_in_a_coloured_text_stays_text(page, site):
    visit(page, site, "/v1/models/demo-messages", "try")
    page.locator("textarea").fill(text := f"my parcel {MARKUP} never arrived")
    expect(page.locator(".coloured")).to_have_text(text)
    assert page.locator("main img, main b").count() == 0


def test_the_theme_follows_the_system_until_one_is_chosen(page, site):
    page.emulate_media(color_scheme="dark")
    page.goto(site.url)
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    press(page, "Theme")
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "light")


def test_the_first_of_two_labels_is_explained_in_its_own_favour(page, site):
    model = site.trained(texts(topics=("food", "sport")))
    visit(page, site, model, "try")
    page.locator("textarea").fill("soup")
    expect(page.locator(".headline")).to_have_text("food")
    assert float(page.locator("mark").get_attribute("title")) > 0


def test_a_dropped_file_fills_the_confusion_matrix(page, site):
    visit(page, site, site.trained(texts()), "evaluate")
    expect(page.locator(".confusion")).to_be_visible()
    dropped = page.evaluate_handle(
        "text => { let d = new DataTransfer(); d.items.add(new File([text], 'a')); return d }",
        "text,label\nsoup bread,food\ncheese salad,sport\ngoal coach,sport\n",
    )
    page.locator(".dropzone").dispatch_event("drop", {"dataTransfer": dropped})
    expect(page.locator(".confusion td[title]")).to_have_text(["1", "·", "1", "1"])
    expect(page.get_by_title("sport answered as food: 1")).to_be_visible()
