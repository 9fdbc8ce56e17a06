"""Whole pieces of work in Chromium, also with slow replies, lost ones and hasty clicks."""

import re
from contextlib import contextmanager, nullcontext

import pytest
from playwright.sync_api import expect

from tests.dashboard.browsing import button, drop, label_next, press, settle, visit
from tests.samples import as_csv, blobs, texts
from tests.server import Server, eventually

ROWS = texts()
FILE = as_csv(["text", "label"], zip(*ROWS.values(), strict=True))


def taught(site, model):
    return site.get(f"{model}/examples", source="learn")["examples"]


@contextmanager
def losing_replies(page, site, call, body=None):
    """The service gets each such call, and the page hears nothing. Files need their `body`."""

    def lose(route):
        request = route.request
        names = "content-type", "idempotency-key"
        headers = {name: request.headers.get(name) for name in names}
        path = request.url.removeprefix(site.url)
        site.send(request.method, path, data=body or request.post_data_buffer, headers=headers)
        route.abort()

    page.expected = ("ERR_FAILED",)
    page.route(pattern := re.compile(f"/{call}"), lose)
    yield
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    page.unroute(pattern)


@contextmanager
def holding(page, call):
    """The first such call waits until the block ends."""
    held = []
    page.route(re.compile(f"/{call}"), lambda it: it.continue_() if held else held.append(it))
    yield lambda: eventually(lambda: page.evaluate("0") or held)
    held[0].continue_()


def test_from_a_key_and_a_file_to_a_model_and_its_copy(page, tmp_path):
    page.expected = ("401", "422")
    data = blobs()
    rows = [[*row, 2009, label] for row, label in zip(*data.values(), strict=True)]
    with Server(f"sqlite:///{tmp_path}/weightd.db", api_key="k" * 32) as site:
        policy = page.goto(site.url).headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
        for key, reason in (("wrong", "needs a key"), ("k" * 32, "not valid")):
            expect(page.get_by_role("dialog")).to_contain_text(reason)
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")
        page.get_by_role("link", name="New model").click()
        drop(page, "empty.csv", b"a,b\n")
        expect(page.get_by_role("alert")).to_contain_text("no rows")
        drop(page, "my plants.csv", as_csv([*"abcd", "year", "Topic"], rows))
        page.get_by_label("Which column").select_option(label="There is no such column")
        expect(page.get_by_role("radio", name="Groups (recommended)")).to_be_checked()
        page.get_by_label("Role of d").select_option(label="Left out")
        for name in ("a (90 different)", "Topic (3 different)"):
            page.get_by_label("Which column").select_option(label=name)
        page.get_by_text("How to read the file").click()
        page.locator("[name=delimiter]").select_option(label="comma")
        expect(button(page, "Train")).to_be_visible()
        assert site.get("/v1/models")["total"] == 0
        press(page, "Train")
        expect(page.get_by_text("Version 1 is live")).to_be_visible()
        version = site.get(f"{(model := '/v1/models/my-plants')}/versions/1")
        assert (version["columns"]["numbers"], version["labels"]) == ([*"abc", "year"], [*"abc"])
        visit(page, site, model, "versions")
        press(page, "Export")
        with page.expect_download() as download:
            press(page, "Download")
        page.goto(f"{site.url}/#/new")
        drop(page, "copy.npz", download.value.path().read_bytes())
        press(page, "Import")
        page.get_by_role("link", name="Data").click()
        expect(page.get_by_text("of 90 rows")).to_be_visible()
        expect(page.get_by_role("cell", name="2009", exact=True).first).to_be_visible()
        page.goto("about:blank")


def test_labelling_by_keyboard_with_skip_and_undo(page, api):
    """Two web processes, on either database."""
    truth = dict(zip(*ROWS.values(), strict=True))
    page.goto(f"{api.url}/#/new")
    drop(page, "by-hand.csv", as_csv(["text"], zip(truth)))
    page.get_by_label("Which column").select_option(label="There is no such column")
    press(page, "Start labelling")
    model, shown = "/v1/models/by-hand", page.locator(".cells dd")
    expect(shown).to_be_visible()
    for _ in range(6):
        label_next(page, *truth[shown.inner_text()], "Enter")
    assert [truth[row["text"]] == row["label"] for row in taught(api, model)] == [True] * 6
    for key in ("2", "ArrowRight"):
        text = shown.inner_text()
        label_next(page, key)
        label_next(page, "ArrowLeft")
        expect(shown).to_have_text(text)
    assert len(taught(api, model)) == 6
    for _ in range(6):
        label_next(page, "ArrowLeft")
    assert api.get(f"{model}/examples", source="pool")["total"] == len(truth)
    api.call("DELETE", model, status=204)


def test_a_topic_is_labelled_at_once_and_a_suspect_mended(page, site):
    model = site.trained(ROWS | {"labels": ["sport", *ROWS["labels"][1:]]})
    site.post(f"{model}/pool", {"texts": ["violin cello"] * 8})
    visit(page, site, model, "label")
    press(page, "Suspects")
    expect(page.get_by_text("stored as sport, but the other rows suggest food")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.get_by_text("Learned a row as food")).to_be_visible()
    press(page, "New topics")
    press(page, "Show 8 rows")
    press(page, "Choose all")
    page.get_by_label("Find a label").fill("music")
    press(page, "New label: music")
    expect(page.get_by_text("No row matches")).to_be_visible()
    assert [row["label"] for row in taught(site, model)] == ["food"] + ["music"] * 8


def test_a_double_click_teaches_once_and_a_lost_reply_acts_once(page, site):
    model = site.trained(ROWS)
    visit(page, site, model, "try")
    page.locator("textarea").fill("soup")
    button(page, "sport").dblclick(delay=150)
    expect(page.locator(".headline")).to_have_text("sport")
    page.locator("textarea").fill("bread")
    expect(page.locator(".headline")).to_have_text("food")
    with losing_replies(page, site, "learn"):
        press(page, "travel")
    press(page, "travel")
    expect(page.locator(".headline")).to_have_text("travel")
    assert [row["label"] for row in taught(site, model)] == ["sport", "travel"]
    press(page, "Undo")
    expect(page.locator(".headline")).to_have_text("food")
    assert site.get(f"{model}/history", source="traffic")["points"] == []


def test_a_slow_reply_never_lands_on_newer_input(page, site):
    model = site.trained(ROWS)
    visit(page, site, model, "try")
    with holding(page, "predict") as arrived:
        page.locator("textarea").fill("soup")
        arrived()
        page.locator("textarea").fill("goal")
        expect(page.locator(".headline")).to_have_text("sport")
    with holding(page, "learn") as arrived:
        press(page, "food")
        arrived()
        page.locator("textarea").fill("hotel")
        expect(page.locator(".headline")).to_have_text("travel")
        button(page, "sport").click(force=True)
    expect(page.get_by_text("Learned a row as food")).to_be_visible()
    expect(page.locator(".headline")).to_have_text("travel")
    assert [(row["text"], row["label"]) for row in taught(site, model)] == [("goal", "food")]
    site.post(f"{model}/learn", {"text": "hotel", "label": "food"})
    press(page, "Refresh")
    expect(page.locator(".headline")).to_have_text("food")


def test_a_list_of_labels_is_one_lesson_and_each_label_is_explained(page, site):
    model = site.trained(ROWS | {"labels": [[label, "all"] for label in ROWS["labels"]]})
    visit(page, site, model, "try")
    page.locator("textarea").fill("soup bread")
    expect(page.locator("h3")).to_have_count(2)
    assert len({it.inner_html() for it in page.locator(".coloured").all()}) == 2
    for label in ("food", "sport"):
        page.get_by_label("Find a label").fill(label)
        page.keyboard.press("Enter")
    assert taught(site, model) == []
    press(page, "Save these labels")
    expect(page.get_by_text("Learned a row")).to_be_visible()
    assert sorted(taught(site, model)[0]["label"]) == ["all", "food", "sport"]


def test_an_amount_is_named_plotted_and_corrected(page, site):
    rows = [{"size": n * 7 % 31, "town": "ab"[n % 2], "price": n * 7 % 31 + 0.5} for n in range(40)]
    site.train(model := site.create(), {"rows": rows}, target_column="price")
    visit(page, site, model, "evaluate")
    expect(page.get_by_role("application", name="Predicted price")).to_be_visible()
    expect(page.get_by_role("columnheader", name="size")).to_be_visible()
    visit(page, site, model, "try")
    page.get_by_label("size").fill("3")
    page.get_by_label("town").select_option(label="b")
    expect(page.locator(".headline")).to_contain_text("price: ")
    settle(page)
    page.get_by_label("price").fill("77")
    press(page, "Save")
    expect(page.locator(".headline")).to_have_text("price: 77")


def test_a_file_is_added_once_and_replaces_rows_only_when_agreed(page, site):
    model = site.trained(ROWS)
    visit(page, site, model, "data")
    drop(page, "more.csv", FILE)
    with losing_replies(page, site, "train", FILE):
        press(page, "Train")
    press(page, "Train")
    expect(page.get_by_text("Version 2 is live")).to_be_visible()
    expect(page.locator(".run")).to_contain_text(["Version 2", "Version 1"])
    visit(page, site, model, "data")
    drop(page, "more.csv", FILE)
    page.get_by_role("radio", name="instead").check()
    button(page, "Train").dblclick()
    expect(page.get_by_role("dialog")).to_contain_text("180 rows will be replaced by the 90")
    press(page, "Cancel")
    assert site.get(f"{model}/runs")["total"] == 2
    drop(page, "other.csv", b"Body,Topic,Agent\nsoup,food,a\nvisa,travel,b\n")
    page.get_by_label("Column of the texts").select_option(label="Body")
    page.get_by_label("Column of the labels").select_option(label="Topic")
    page.get_by_label("as a candidate").check()
    press(page, "Train")
    expect(page.locator(".run .badge")).to_have_text(["succeeded"] * 3)
    visit(page, site, model, "versions")
    page.get_by_role("button", name="Delete").first.click()
    press(page, "Delete")
    expect(page.get_by_text("candidate", exact=True)).to_have_count(0)
    settle(page)
    assert site.get(f"{model}/examples")["total"] == 180


def test_rows_are_found_downloaded_merged_and_forgotten(page, site):
    model = site.trained(ROWS)
    visit(page, site, model, "data")
    page.get_by_label("Label", exact=True).select_option(label="food")
    press(page, "Next")
    expect(page.get_by_text("21 to 30 of 30 rows")).to_be_visible()
    with page.expect_download() as download:
        press(page, "Download")
    assert download.value.path().read_text().count(",food") == 30
    press(page, "Rename or merge")
    page.get_by_label("New name").fill("sport")
    press(page, "Rename")
    press(page, "Merge")
    expect(page.get_by_text("Version 2 is live · 2 labels")).to_be_visible()
    page.get_by_role("searchbox").fill(ROWS["texts"][5])
    expect(page.get_by_text("of 1 row")).to_be_visible()
    page.get_by_label("Choose row 5").check()
    page.get_by_label("Find a label").fill("sportt")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Learned a row as sport")).to_be_visible()
    expect(page.get_by_text("now sport")).to_be_visible()
    page.get_by_label("Choose row 5").check()
    press(page, "Forget")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("Versions [12], [12] will be"))
    press(page, "Forget")
    expect(page.get_by_text("Forgot 2 rows")).to_be_visible()
    assert site.get(f"{model}/examples")["total"] == 89


def test_evaluate_measures_all_rows_unseen_and_saves_a_threshold(page, site):
    data = texts(2400)
    data["labels"][2100] = "sport"
    model = site.trained(data)
    visit(page, site, model, "evaluate")
    expect(page.get_by_text("held out from learning in turn (2,400 rows)")).to_be_visible()
    press(page, "Label")
    expect(page.get_by_label("Each label").locator("tbody tr").first).to_contain_text("food")
    page.get_by_role("slider").press("ArrowRight")
    press(page, "Save this threshold")
    expect(page.get_by_text("60.0% is saved")).to_be_visible()
    assert site.get(model)["defaults"] == {"min_probability": 0.6}
    press(page, "sport answered as food: 1")
    expect(page.get_by_role("dialog").get_by_role("cell", name="2100").last).to_be_visible()
    press(page, "Close")
    drop(page, "new.csv", b"text,label\nsoup bread,food\ncheese salad,sport\ngoal coach,sport\n")
    expect(page.locator(".confusion td[title]")).to_have_text(["1", "·", "1", "1"])


def test_settings_keep_edits_and_others_changes_and_a_candidate_is_promoted(page, site):
    model = site.trained(ROWS, input={"word_ngrams": [1, 1]}, epochs=3, validation=0)
    site.call("PUT", f"{model}/test", texts(30, 1))
    visit(page, site, model, "settings")
    assert page.locator("[name=type]").count() == 0
    page.locator("[name=word_ngrams]").fill("")
    page.locator("[name=rule]").select_option(label="averaged")
    visit(page, site, model, "versions")
    expect(page.get_by_text("Not measured on unseen rows")).to_be_visible()
    visit(page, site, model, "settings")
    site.call("PATCH", model, {"params": {"epochs": 5}})
    page.get_by_label("as a candidate").check()
    press(page, "Save and train again")
    expect(page.locator(".run").first).to_contain_text("Rule averaged")
    expect(page.locator(".run .badge")).to_have_text(["succeeded"] * 2)
    saved = site.get(model)
    assert (saved["params"]["epochs"], saved["input"], saved["active_version"]) == (5, {}, 1)
    visit(page, site, model, "versions")
    press(page, "Compare")
    expect(page.get_by_text("Neither is clearly better")).to_be_visible()
    press(page, "Make live")
    press(page, "Make it live")
    expect(page.get_by_role("heading", level=1).locator("~ p")).to_contain_text("Version 2")
    visit(page, site, model, "settings")
    press(page, "Delete model")
    expect(page.get_by_role("dialog")).to_contain_text("2 versions and 90 learned rows")
    page.expected = ("404",)
    press(page, "Delete")
    expect(page.get_by_role("link", name="demo-weather")).to_be_visible()
    site.get(model, 404)


def test_a_card_follows_its_model(page, site):
    model = site.create()
    page.goto(site.url)
    page.get_by_role("searchbox").fill(model.rpartition("/")[2])
    expect(page.locator("a.card")).to_contain_text("Not trained yet")
    site.train(model, ROWS)
    expect(page.locator("a.card")).to_contain_text("Accuracy")


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("which `label_column` names.", "which the column to predict names."),
        ("Lower `max_features`.", "Lower “max features”."),
    ],
)
def test_messages_use_the_pages_words(page, site, message, shown):
    page.goto(site.url)
    words = "text => import('./dashboard/lib/words.js').then((it) => it.plainly(text))"
    assert page.evaluate(words, message) == shown


def test_undo_takes_back_a_lesson_without_a_reply_and_passes_one_that_is_gone(page, site):
    model = site.trained(ROWS)
    visit(page, site, model, "try")
    for text in ("soup", "bread", "cheese"):
        page.locator("textarea").fill(text)
        expect(page.locator(".coloured")).to_have_text(text)
        with losing_replies(page, site, "learn") if text == "cheese" else nullcontext():
            press(page, "sport")
        settle(page)
    press(page, "Undo")
    expect(page.get_by_text("Took back")).to_be_visible()
    assert [row["text"] for row in taught(site, model)] == ["soup", "bread"]
    site.post(f"{model}/undo")
    page.expected += ("409",)
    press(page, "Undo")
    expect(page.get_by_role("alert")).to_contain_text("cannot be undone")
    press(page, "Undo")
    expect(page.get_by_text("Took back")).to_be_visible()
    assert taught(site, model) == []


def test_a_typed_label_outlives_a_new_version(page, site):
    model = site.trained(ROWS)
    site.post(f"{model}/pool", {"texts": ["violin soup"]})
    visit(page, site, model, "label")
    page.keyboard.type("music")
    site.train(model)
    expect(page.get_by_text("Version 2 is live")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.get_by_text("Learned a row as music")).to_be_visible()
