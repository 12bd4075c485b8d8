"""What a person does at a page."""

from playwright.sync_api import expect

from tests.support.browser import PATIENCE_MS, fits

expect.set_options(timeout=PATIENCE_MS)


def press(page, label, *, confirm=False):
    page.get_by_role("button", name=label, exact=True).first.click()
    if confirm:
        page.get_by_role("button", name="Yes").click()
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
