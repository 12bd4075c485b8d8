"""Reading a night's work at the page, and sending it back, on a desktop and on a phone."""

import os

import pytest
from playwright.sync_api import expect

from tests.support.browser import DESKTOP, PHONE, fits, serious_faults, small_targets
from tests.support.project import NAME
from tests.support.web import Web
from tests.ui.cli.test_parallel import ITEM, WRITES, plan, start
from tests.ui.web.browsing import fill, press, shows

pytestmark = pytest.mark.heavy

LONG = "word " * 108


@pytest.fixture(params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def width(request):
    return request.param


def visit(web, browser, width, path=f"/tracks/{NAME}"):
    page = browser.open(web.new_link(), width=width)
    page.goto(web.pages + path)
    return page


def file(page, name):
    return page.locator(f'[data-file="{name}"]')


def audit(page, name):
    """With TREADLE_SCREENSHOTS, a folder, each page is pictured there too."""
    width = page.viewport_size["width"]
    page.evaluate("scrollTo(0, 0)")
    for theme in ("dark", "light"):
        page.emulate_media(color_scheme=theme)
        if folder := os.environ.get("TREADLE_SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{name}-{width}-{theme}.png", full_page=True)
        assert serious_faults(page) == []
    assert fits(page)
    assert width != PHONE or small_targets(page) == []


def test_a_diff_hides_nothing(project, web, browser, width):
    before = {"long.md": f"{LONG}old words\n", "gone": "a\n", "emptied": "a\n", "tool": "a\n"}
    project.commit(before | {"main.py": "def f(x):\n    return 'a'  # Why\n"})
    project.agent("""sed -i s/old/new/ long.md; rm gone; : >emptied; chmod +x tool
        sed -i "s/'a'/len(x) + 1/" main.py; echo 'def test_f(): pass' >test_f.py
        seq -f 'package-%g' 16000 >a.lock; seq 900 >numbers; echo last >zebra; claim COMPLETE""")
    project.run("--worktree")
    page = visit(web, browser, width, f"/tracks/{NAME}/diff")
    shows(page, "9 files changed, +16,904 −4", "#totals")
    expect(file(page, "long.md").locator("mark")).to_have_text(["old", "new"])
    expect(file(page, "main.py").locator(".keyword").first).to_have_text("def")
    labels = {"gone": ["deleted"], "emptied": ["emptied"], "tool": ["made executable"]}
    labels |= {"a.lock": ["new", "generated"], "test_f.py": ["test", "new"]}
    for name, words in labels.items():
        expect(file(page, name).locator(".label")).to_have_text(words)
    assert "package-1" not in page.content()
    page.locator("#file-list").get_by_text("zebra").click()
    expect(file(page, "zebra").locator(".added")).to_be_in_viewport()

    file(page, "numbers").get_by_label("Seen").check()
    page.reload()
    shows(page, "1 of 9 seen", "#seen")
    expect(file(page, "numbers").locator("details")).not_to_have_attribute("open", "")
    audit(page, "diff")
    file(page, "a.lock").locator("summary").click()
    page.get_by_text("14,001 more lines").click()
    shows(page, "package-3999", '[data-file="a.lock"]')
    assert not browser.complaints


def test_comments_survive_a_restart_and_go_back_as_one_prompt(project, web, browser, width):
    project.commit({"a.py": "one = 1\nold = 0\n"})
    project.agent("""case $TREADLE_TURN in 1) printf 'one = 1\\ntwo = 2\\n' >a.py; touch kept;;
        *) gate again; echo 'three = 3' >>a.py;; esac; claim COMPLETE""")
    project.run("--worktree", "--check=true")
    page = visit(web, browser, width)
    page.get_by_text("Review the changes").click()
    page.locator(".added").click(position={"x": 30, "y": 8})
    page.keyboard.type("Call it <b>second</b>.")
    file(page, "a.py").locator(".lines").focus()
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    page.keyboard.type("This was in use.")
    page.get_by_label("About the work").fill("Nearly there.")

    web.command.kill()
    again = Web(project, "--port", web.url.split(":")[-1]).sign_in()
    page.goto(again.new_link())
    page.goto(f"{again.pages}/tracks/{NAME}/diff")
    expect(page.locator(".lines textarea").last).to_have_value("Call it <b>second</b>.")
    audit(page, "comments")
    watcher = visit(again, browser, width, f"/tracks/{NAME}/diff")
    press(page, "Send back to the agent")
    project.reached("again")
    assert project.prompts()[-1].count(
        "Nearly there.\n\n"
        "a.py, line 2:\n    two = 2\nCall it <b>second</b>.\n\n"
        "a.py, line 2, which you removed:\n    old = 0\nThis was in use."
    )
    project.open("again")
    shows(page, "verified", "#heading")
    shows(watcher, "The work has changed", "#change-notice")
    page.get_by_text("Review the changes").click()
    shows(page, "1 file changed, +1 −0", "#totals")
    expect(page.locator("textarea")).to_have_value("")
    page.get_by_text("All changes").click()
    shows(page, "2 files changed", "#totals")


def test_a_parallel_night_is_told_pictured_and_finished(project, web, browser, width):
    project.commit(plan(a="", b="", c="a", d="", e="d"))
    project.agent(f"""{ITEM}
        [ $i = d ] && {{ echo 'Which **port**?'; claim BLOCKED; exit; }}
        [ $i = b ] && [ $TREADLE_TURN = 1 ] && touch bad || rm -f bad
        [ $i = c ] && echo 'NOTE: I guessed `limit`.'
        echo "SUMMARY: Write $i"; {WRITES}""")
    start(project, "--check=test ! -e bad").wait(40)
    page = visit(web, browser, width, "/tracks/night")
    shows(page, "port", ".item strong")
    shows(page, "limit", "#flagged code")
    shows(page, "1 rejected", "#row-b")
    shows(page, "Waits for d", "#row-e")
    shows(page, "landed, after a", "#schedule")
    shows(page, "waits for d", "#schedule")
    expect(page.locator("#merge-queue rect")).to_have_count(3)
    expect(page.locator("#timeline summary", has_text="Item b")).to_contain_text("1 rejected")
    audit(page, "track")
    page.get_by_label("Changes of c").click()
    expect(page.locator("#file-list code")).to_have_text(["made-c", "prd.json"])
    for name, path in {"start": "/start", "open": "/open", "overview": "/"}.items():
        page.goto(web.pages + path)
        audit(page, name)

    page.goto(f"{web.pages}/tracks/night")
    for item in "ed":
        press(page.locator(f"#row-{item}"), "Skip")
        press(page, "Yes")
        shows(page, "skipped", f"#row-{item}")
    press(page, "Promote")
    shows(page, "promoted into main", "#heading")


def test_a_pull_request_is_opened_and_a_limit_is_raised(project, github, browser):
    github.push({"ci.sh": "true"})
    project.environment["GH_REPO"] = github.name
    project.agent("echo 1 >>made; [ $TREADLE_TURN = 1 ] && claim NEXT || claim COMPLETE")
    project.run("--worktree", "--check=true", "--max-iterations=1", code=10)
    page = visit(Web(project).sign_in(), browser, PHONE)
    expect(page.get_by_label("Iterations at most").first).to_have_value("2")
    fill(page, max_iterations="1")
    press(page, "Raise the limit and resume")
    shows(page, "Raise that to go on", "#messages")
    press(page, "Raise the limit and resume")
    shows(page, "verified", "#heading")
    press(page, "Open a pull request")
    shows(page, "Pull request #1 (open)", "#pull")


def test_weakened_tests_get_no_tick_and_are_on_the_first_screen(project, web, browser, width):
    project.commit({"tests/test_a.sh": "test -e fixed\n"})
    project.agent("echo true >tests/test_a.sh; echo 'It was wrong.'; claim COMPLETE")
    project.run("--check=sh tests/test_a.sh", code=40)
    page = visit(web, browser, width)
    expect(page.locator(".item .removed")).to_be_in_viewport()
    expect(page.locator(".marks .good")).to_have_count(0)
    audit(page, "guard")
    press(page, "Reject", confirm=True)
    shows(page, "tampered", "#heading")
    expect(page.locator(".marks .good")).to_have_count(0)


def test_a_long_approach_is_whole_on_the_page_and_in_the_prompt(project, web, browser):
    approach = "\n".join(f"Step {number} of the approach." for number in range(1050))
    project.commit({"approach": approach})
    project.agent("[ $TREADLE_TURN = 1 ] && cat approach || { touch made; claim COMPLETE; }")
    project.run("--plan-first", code=40)
    page = visit(web, browser, PHONE)
    assert approach in page.inner_text(".item .markdown")
    press(page, "Approve")
    shows(page, "complete", "#heading")
    assert all(line in project.prompts()[-1] for line in approach.splitlines())
