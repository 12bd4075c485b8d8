"""What a person does at a page."""

from playwright.sync_api import expect

from tests.support.browser import PATIENCE_MS, fits

expect.set_options(timeout=PATIENCE_MS)


# It is added after the page's own listener, and so sees what that has done with the click.
NOTE_CLICK = """addEventListener("click", (event) => (window.ignored = event.defaultPrevented),
                                 { capture: true, once: true })"""


def click(button):
    """The page ignores a click on a button that an update has just moved, so click again."""
    for _ in range(5):
        button.page.evaluate(NOTE_CLICK)
        button.click()
        # Unlike `evaluate`, this outlasts the page that the click may have left.
        if button.page.wait_for_function("() => String(window.ignored)").json_value() != "true":
            return
    raise AssertionError("the page ignored every click")


def press(page, label, *, confirm=False):
    click(page.get_by_role("button", name=label, exact=True).first)
    if confirm:
        click(page.get_by_role("button", name="Yes"))
    expect(page.locator("form[aria-busy]")).to_have_count(0)  # An update can precede the answer.


def fill(page, **fields):
    for name, value in fields.items():
        page.locator(f"[name={name}]:visible").first.fill(value)


def shows(page, words, within="main"):
    expect(page.locator(within)).to_contain_text(words)


def assert_inert(page):
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    assert page.locator("main").locator("img, script, [style], [onerror]").count() == 0
    assert fits(page)
