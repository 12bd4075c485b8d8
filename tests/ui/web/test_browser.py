"""A person at the page, in Chromium."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import expect

from tests.adapters.pages.test_report import MARKUP
from tests.app.repairs.branch import NAME as REPAIRED
from tests.app.repairs.branch import Branch
from tests.app.watches.watching import Watching
from tests.support.browser import PHONE
from tests.support.project import NAME
from tests.support.web import Web
from tests.ui.web.browsing import assert_inert, click, fill, press, shows

pytestmark = pytest.mark.heavy


@pytest.fixture
def page(web, browser):
    return browser.open(web.new_link(), width=PHONE)


@pytest.fixture
def dev_server():
    """Another server on 127.0.0.1, which keeps the headers that it is sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.heard.append(self.headers)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.send_header("Set-Cookie", "own=1; Path=/")
            self.end_headers()
            self.wfile.write(b"<main>An app</main>")

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard, server.url = [], f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_a_track_is_started_and_its_plan_feedback_and_question_settled(project, page, browser):
    project.commit({"markup": MARKUP})
    project.agent("""cat markup; echo
case $TREADLE_TURN in 1|2) ;; 3) claim COMPLETE;; 4) claim BLOCKED;;
*) cp markup fixed; claim COMPLETE;; esac""")
    page.get_by_role("link", name="Start", exact=True).click()
    fill(page, task=MARKUP, name=NAME, agent_command="agent", checks="cat markup; test -e fixed")
    page.get_by_text("Modes and limits").press("Enter")
    page.select_option("[name=interaction]", "confirm")
    page.select_option("[name=plan_first]", "on")
    press(page, "Start")
    page.get_by_text("ask for a revision").click()
    fill(page, text=f"Shorter {MARKUP}")
    press(page, "Revise")
    shows(page, f"{NAME}.2", "#attention")
    press(page, "Approve")
    page.get_by_text("send your own text").click()
    assert MARKUP in page.get_by_label("Feedback").input_value()
    page.get_by_label("Feedback").fill(f"Edited {MARKUP}")
    press(page, "Send this instead")
    page.get_by_text("answer the agent").wait_for()
    fill(page, text=f"Yes {MARKUP}")
    press(page, "Answer")
    shows(page, "verified", "#heading")
    assert_inert(page)
    page.get_by_text("Review the changes").click()
    shows(page, MARKUP, ".added")
    assert_inert(page)
    page.go_back()
    said = "".join(project.prompts())
    assert all(f"{word} {MARKUP}" in said for word in ("Shorter", "Edited", "Yes"))

    page.locator("#at").focus()
    page.keyboard.press("Home")
    shows(page, "step 1 of", "#past")
    assert page.locator("main button").count() == 0
    shows(page, "Track started, at", "#past")
    page.get_by_text("The changes up to here").click()
    shows(page, "No file changed")
    page.go_back()
    page.locator("#at").focus()
    page.keyboard.press("End")
    expect(page.locator("#past")).to_have_count(0)
    page.keyboard.press("ArrowLeft")
    shows(page, "As it stood", "#past")
    page.keyboard.press("End")
    shows(page, "verified", "#heading")

    project.treadle("export", NAME, "-o", "run.jsonl")
    assert not browser.complaints
    page.get_by_role("link", name="Open a file").click()
    page.set_input_files("[name=file]", project.root / "run.jsonl")
    press(page, "Open")
    shows(page, "Complete and verified")
    assert_inert(page)


def test_a_track_is_steered_through_a_restart_of_the_daemon(project, web, page):
    project.agent('echo "At work"; gate "turn$TREADLE_TURN"; echo $$ >work; claim NEXT')
    project.detach()
    project.reached("turn1")
    page.goto(f"{web.pages}/tracks/{NAME}")
    fill(page, text=MARKUP)
    page.route("**/say", lambda held: (fill(page, text="Typed meanwhile"), held.continue_()))
    press(page, "Say")
    shows(page, MARKUP, "#queue")
    assert page.input_value("#queue textarea") == "Typed meanwhile"
    press(page, "Withdraw")
    shows(page, "Withdrawn", "#timeline")

    page.get_by_text("Settings", exact=True).click()
    fill(page, max_turns="many", checks=f"true #{MARKUP}", text="Half a thought")
    project.kill_daemon()
    shows(page, "It is not running")
    project.start_daemon()
    shows(page, "working", "#heading")
    page.keyboard.type(", and the rest")
    assert page.input_value("#queue textarea") == "Half a thought, and the rest"

    press(page, "Change")
    shows(page, "Turns at most: it must be a whole number", "#messages")
    fill(page, max_turns="4,000", model=MARKUP)
    press(page, "Change")
    shows(page, "“Model”", "#messages")
    fill(page, model="")
    press(page, "Change")
    shows(page, "of 4,000", "#gauges")
    shows(page, MARKUP, "#assignment")
    assert_inert(page)

    press(page, "Pause")
    shows(page, "pausing", "#heading")
    project.open("turn1")
    shows(page, "paused", "#heading")
    press(page, "Resume")
    project.reached("turn2")
    press(page, "Stop after turn", confirm=True)
    shows(page, "stopping", "#heading")
    press(page, "Stop now", confirm=True)
    shows(page, "stopped", "#heading")


def test_earlier_steps_come_on_request(project, web, page):
    project.agent('echo "$TREADLE_TURN" >work; claim NEXT')
    project.run("--max-iterations", "24", code=10)
    page.goto(f"{web.pages}/tracks/{NAME}")
    page.locator("#steps-1-23 > summary").click()
    assert page.locator("#steps-1-1").count() == 0
    page.get_by_text("Show earlier steps").click()
    shows(page, "Iteration 1", "#steps-1-1")
    expect(page.locator("#steps-1-23")).to_have_attribute("open", "")


def test_a_fleet_is_started_and_its_best_rival_promoted(project, web, page):
    project.agent("case $TREADLE_TRACK in *1) seq 9;; *) seq 2;; esac >fixed; claim COMPLETE")
    page.goto(f"{web.pages}/start?fleet")
    fill(page, task="Race", name="race", agent_command="agent", checks="test -e fixed", size="2")
    for field, good in {"name": "race", "folder": "", "model": "", "rivals": ""}.items():
        fill(page, **{field: MARKUP})
        press(page, "Start")
        expect(page.locator("#messages .bad")).not_to_be_empty()
        assert page.input_value(f"[name={field}]") == MARKUP
        assert_inert(page)
        fill(page, **{field: good})
    press(page, "Start")
    expect(page.get_by_role("button", name="Promote")).to_have_count(2)
    expect(page.locator("#fleet-race .name")).to_have_text(["race-2", "race-1"])
    press(page, "Promote")
    shows(page, "promoted into main", "#track-race-2")
    assert (project.root / "fixed").read_text() == "1\n2\n"


def test_repair_is_cancelled_and_enabled_again(project, github, browser):
    branch = Branch(project, github)
    branch.break_ci()
    branch.enable("--push")
    web = Web(project)
    page = browser.open(web.new_link())
    page.get_by_role("link", name=REPAIRED).first.click()
    page.locator("#trail").scroll_into_view_if_needed()
    shows(page, "Repair 1: green", "#trail")
    press(page, "Cancel repair", confirm=True)
    page.get_by_text("Repair CI when it fails").click()
    fill(page, attempts="5", github=github.name)
    press(page, "Enable repair")
    shows(page, "of 5 attempts", "#repair")


def test_a_watch_shows_its_board_and_is_stopped(project, github, page):
    watch = Watching(project, github)
    project.agent("gate busy")
    watch.issue(title=MARKUP)
    watch.start()
    shows(page, MARKUP, ".board")
    shows(page, "next scan at")
    assert_inert(page)
    fill(page, text=MARKUP)
    press(page, "Tell it")
    assert_inert(page)
    fill(page, text="check every 5 minutes")
    page.keyboard.press("Enter")
    project.wait_until(lambda: watch.status()["every_seconds"] == 300)
    press(page, "Stop watching", confirm=True)
    expect(page.locator("[id^=watch-] .badge")).to_have_text("idle")


def test_a_browser_is_told_what_it_may_not_do_and_what_it_cannot_know(project, web, browser):
    project.agent("claim BLOCKED")
    project.run(code=40)
    link = web.new_link()
    page = browser.open(link)
    reader = browser.open(link)
    shows(reader, "Sign in")
    reader.goto(web.url)
    shows(reader, "Sign in")

    reader.goto(Web(project, "--read-only").new_link())
    overview = reader.url
    for path in ("", "start", f"tracks/{NAME}"):
        reader.goto(overview + path)
        assert reader.locator("main form[method=post]").count() == 0

    page.evaluate("document.querySelectorAll('main [name=csrf]').forEach(one => one.value = 'x')")
    page.evaluate("document.querySelector('main [action$=reject]').submit()")
    shows(page, "not from this sign-in")
    page.goto(f"{web.pages}/")
    fill(page, text="Too late")
    reader.goto(web.new_link())
    press(reader, "Reject", confirm=True)
    expect(page.locator(".outdated textarea")).to_have_value("Too late")

    cookies = {one["name"]: one["value"] for one in page.context.cookies()}
    with web.stranger() as twin:
        twin.cookies.update(cookies)
        csrf = page.locator("[name=csrf]").first.input_value()
        twin.post(f"{web.root}/sign-out", data={"csrf": csrf})
    project.run("--name", "another", code=40)
    expect(page.get_by_text("You are signed out")).to_be_visible()
    assert "another" not in page.inner_text("main")
    press(reader.locator('[id="item-another.1"]'), "Dismiss")
    shows(reader, "another.2")
    web.command.kill()
    expect(reader.get_by_text("The connection is lost")).to_be_visible()


def test_a_server_on_another_port_gets_neither_the_cookie_nor_its_path(web, page, dev_server):
    page.evaluate("address => { location.href = address }", dev_server.url)
    shows(page, "An app")
    assert page.evaluate("[document.referrer, localStorage.length]") == ["", 0]
    for path in ("/", "/s/", "/sign-in", "/tracks/a"):
        page.goto(dev_server.url + path)
    assert {one["Cookie"] for one in dev_server.heard} == {None, "own=1"}
    assert not any(web.root in str(one) for one in dev_server.heard)
    page.goto(f"{web.pages}/")
    shows(page, "no tracks yet")


def test_a_signed_in_browser_finds_its_way_from_the_plain_address_and_a_used_link(web, browser):
    link = web.new_link()
    page = browser.open(link)
    for address, path in {
        web.url: "/",
        link: "/",
        f"{web.url}/start?fleet": "/start?fleet",
    }.items():
        page.goto(address, wait_until="commit")
        page.wait_for_url(web.pages + path)
    press(page, "Sign out")
    shows(page, "Sign in")
    assert not page.context.cookies()


def test_an_open_page_keeps_its_draft_and_catches_up_with_a_new_server(project, web, browser):
    project.agent("claim BLOCKED")
    project.run(code=40)
    page = browser.open(web.new_link())
    fill(page, text="Half a thought")
    web.command.kill()
    expect(page.get_by_text("The connection is lost")).to_be_visible()
    again = Web(project, "--port", web.url.split(":")[-1]).sign_in()
    project.run("--name", "another", "--worktree", code=40)
    with page.context.expect_page() as tab:
        page.evaluate("link => { open(link, '_blank', 'noopener') }", again.new_link())
    tab.value.wait_for_url(f"{again.pages}/")
    tab.value.close()
    shows(page, "another")
    assert page.url == f"{again.pages}/" and web.root not in page.inner_html("body")
    click(page.locator(f'[id="item-{NAME}.1"]').get_by_role("button", name="Answer"))
    project.wait_until(lambda: "Half a thought" in str(project.events("PromptQueued")))
