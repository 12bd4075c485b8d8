"""The system's Chromium, for tests that are marked `heavy`.

    page = browser.open(path.as_uri(), width=PHONE, theme="dark")
    assert page.inner_text("h1") == "mend-it" and not browser.complaints

Playwright runs an event loop of its own, so it lasts for one module and never beside trio's.
"""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.waiting import PATIENCE_SECONDS

PHONE, DESKTOP = 390, 1280
PATIENCE_MS = PATIENCE_SECONDS * 1000
AXE = Path(__file__).parents[2] / ".cache/agents/node_modules/axe-core/axe.min.js"
PROGRAMS = ("chromium", "chromium-browser", "google-chrome")


class Browser:
    def __init__(self, chromium):
        self._chromium = chromium
        self.requests = []
        self.complaints = []
        """Errors, dialogs, and whatever a content security policy refused."""

    def open(self, url, *, width=DESKTOP, theme="light", **options):
        """A page with cookies of its own. At a phone's width it has a touch screen too."""
        size = {"width": width, "height": 844}
        options |= {"viewport": size, "color_scheme": theme, "has_touch": width == PHONE}
        page = self._chromium.new_context(**options).new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("console", lambda said: said.type == "error" and self.complaints.append(said.text))
        page.on("pageerror", lambda error: self.complaints.append(error.message))
        page.on("dialog", lambda box: (self.complaints.append(box.message), box.dismiss()))
        page.goto(url)
        return page

    def close(self):
        for context in self._chromium.contexts:
            context.close()


def fits(page):
    """Whether it can be read without scrolling sideways."""
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def serious_faults(page):
    """Those that axe-core finds."""
    page.evaluate(AXE.read_text())
    found = page.evaluate("axe.run()")["violations"]
    serious = (one for one in found if one["impact"] in ("serious", "critical"))
    return [
        (one["id"], node["html"][:200], node["failureSummary"])
        for one in serious
        for node in one["nodes"]
    ]


def small_targets(page):
    """Controls under 44 px. A link in a sentence is none, and a tick's label is its target."""
    controls = "button, summary, select, textarea, input:not([type=checkbox]), .tick, .button"
    return page.locator(f"{controls}, nav a, a.name").evaluate_all("""all => all
        .filter((one) => one.checkVisibility() && Math.min(one.offsetWidth, one.offsetHeight) < 44)
        .map((one) => one.outerHTML)""")


@contextmanager
def launched():
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    if program is None:
        pytest.fail("found no Chromium on PATH. `tools/test --all` installs it.")
    with sync_playwright() as playwright:
        # Playwright leaves Chromium's sandbox off, which is what lets it start as root too.
        chromium = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        try:
            yield chromium
        finally:
            chromium.close()
