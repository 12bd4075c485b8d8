"""The page moves nothing under the hand, and loses nothing that was typed or said."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import DESKTOP, PHONE
from tests.support.project import NAME
from tests.support.web import Web
from tests.ui.web.browsing import fill, press, shows

pytestmark = pytest.mark.heavy


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_a_double_tap_settles_one_item_and_that_track_goes_on(project, web, browser, width):
    project.agent("echo 'An approach.'; [ $TREADLE_TURN = 1 ] || gate busy")
    for name in ("one", "two"):
        project.run("--plan-first", "--worktree", f"--name={name}", code=40)
    page = browser.open(web.new_link(), width=width)
    shows(page, "Live", ".bar")
    tap = page.touchscreen.tap if width == PHONE else page.mouse.click
    place = centre(page.get_by_role("button", name="Approve").first)
    tap(*place)
    page.wait_for_timeout(300)  # The pace of the hand, and no wait for the page.
    tap(*place)
    project.reached("busy")
    shows(page, "working", "#track-one")
    if width == DESKTOP:  # The pointer is still there, and so is the card.
        tap(*place)
        page.mouse.move(0, 0)
        expect(page.locator(".item")).to_have_count(1)
    assert [item["id"] for item in project.status("two")["inbox"]] == ["two.1"]


def test_a_warning_stays_until_it_is_dismissed(project, web, browser):
    project.commit({"tests/test_a.sh": "false\n"})
    project.agent("echo true >tests/test_a.sh; echo 'It was wrong.'; claim COMPLETE")
    project.run("--worktree", "--check=sh tests/test_a.sh", code=40)
    page = browser.open(web.new_link(), width=PHONE)
    press(page, "Approve")
    press(page, "Promote")
    press(page, "Cancel")
    assert not project.status()["promoted_into"]
    press(page, "Promote", confirm=True)
    shows(page, "promoted into main")
    shows(page, "was not verified", "#messages")
    page.reload()
    shows(page, "was not verified", "#messages")
    press(page, "Dismiss")
    expect(page.locator("#messages")).to_be_empty()


@pytest.mark.parametrize("path", ["/start", "/start?fleet"])
def test_a_name_that_is_taken_is_refused_and_the_text_stays(project, web, browser, path):
    project.agent("touch made; claim COMPLETE")
    page = browser.open(web.new_link())
    for _ in range(2):
        page.wait_for_url(lambda url: "/start" not in url)
        page.goto(web.pages + path)
        fill(page, task="Race", name="race", agent_command="agent", checks="true")
        press(page, "Start")
    shows(page, "exists already", "#messages")
    assert page.input_value("[name=task]") == "Race"


def test_a_start_form_outlasts_a_switch_and_the_server(project, web, browser):
    project.commit({"treadle.toml": "plan_first = true\n"})
    project.agent("echo 'An approach.'")
    page = browser.open(web.new_link())
    page.goto(f"{web.pages}/start?fleet")
    fill(page, task="Mend it", agent_command="agent")
    page.get_by_text("Start one track instead").click()
    shows(page, "From the settings: on", "[name=plan_first]")
    web.command.kill()
    again = Web(project, "--port", web.url.split(":")[-1]).sign_in()
    page.context.new_page().goto(again.new_link())
    press(page, "Start")
    shows(page, "The agent proposes", "#attention")


def test_a_slider_that_was_moved_offline_catches_up(project, web, browser):
    project.run()
    page = browser.open(web.new_link())
    page.goto(f"{web.pages}/tracks/{NAME}")
    page.context.set_offline(True)
    page.locator("#at").press("Home")
    expect(page.get_by_text("The connection is lost")).to_be_visible()
    page.context.set_offline(False)
    shows(page, "step 1 of", "#past")


def test_a_tab_that_is_signed_out_asks_nothing_more(project, web, browser):
    page = browser.open(web.new_link())
    page.clock.install()
    web.command.kill()
    Web(project, "--port", web.url.split(":")[-1])
    expect(page.get_by_text("You are signed out")).to_be_visible()
    asked = len(browser.requests)
    page.clock.run_for(60_000)
    assert len(browser.requests) == asked
