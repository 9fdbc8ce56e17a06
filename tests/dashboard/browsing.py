"""Steps in the browser that the dashboard's tests and its benchmark share."""

from playwright.sync_api import expect


def settle(page):
    expect(page.locator("main h1")).to_be_visible()
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def visit(page, site, model, tab):
    page.goto(f"{site.url}/#{model.removeprefix('/v1')}/{tab}")
    expect(page.locator(".tabs [aria-current]")).to_have_text(tab, ignore_case=True)
    settle(page)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True).last


def press(page, name):
    """Once the page is ready for it."""
    expect(button(page, name)).not_to_have_attribute("aria-disabled", "true")
    button(page, name).click()


def drop(page, name, content):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    page.locator("[type=file]").set_input_files(file)


def label_next(page, *keys):
    """Presses the keys for the row that is shown, and waits for another."""
    shown = page.locator(".cells")
    before = shown.inner_text()
    for key in keys:
        page.keyboard.press(key)
    expect(shown).not_to_have_text(before)
    settle(page)
    return before
