"""Each action reaches the log once, with its source."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.app.repairs.branch import Branch
from tests.app.watches.watching import Watching
from tests.support.project import NAME, TASK
from tests.support.web import Web
from tests.ui.cli.test_parallel import plan, start
from treadle.app.authority import person

BY = f"{person()} on the web"
START = {"task": TASK, "agent_command": "agent"}
TRACK = f"/tracks/{NAME}"
JSON = {"Accept": "application/json"}
EXPORT = next(Path(__file__).parents[2].glob("adapters/replay/fixtures/*/export.jsonl"))


def do(web, path, **fields):
    response = web.post(path, JSON, **fields)
    assert response.status_code == 200, response.text
    return response.json()


def sources(project, kind):
    return [event.get("by") for event in project.events(kind)]


def test_a_track_is_started_and_steered(project, web):
    project.agent("gate turn$TREADLE_TURN; claim NEXT")
    assert web.post("/tracks", **START).headers["location"] == web.root + TRACK
    project.reached("turn1")
    do(web, f"{TRACK}/pause")
    project.open("turn1")
    project.recorded("TrackPaused")
    do(web, f"{TRACK}/settings", checks="true\r\n\r\ntest -e README", max_turns="9", model="")
    assert project.status()["state"] == "paused"
    assert project.events("SettingsChanged")[0]["changed"] == ["checks", "max_turns"]
    do(web, f"{TRACK}/say", text="Never mind")
    do(web, f"{TRACK}/withdraw", prompt=project.events("PromptQueued")[-1]["prompt"]["id"])
    do(web, f"{TRACK}/resume")
    project.reached("turn2")
    do(web, f"{TRACK}/stop", now="on")
    assert project.status()["outcome"] == "stopped"
    for kind in ("TrackStarted", "HaltRequested", "SettingsChanged", "PromptWithdrawn"):
        assert set(sources(project, kind)) == {BY}
    assert f"Resumed, by {BY}" in project.treadle("log", NAME).out


def test_a_plan_is_revised_and_approved_and_feedback_is_edited(project, web):
    project.agent('grep -q "Touch it" "$PROMPT" && touch fixed; echo Approach; claim COMPLETE')
    project.run("--plan-first", "--interaction", "confirm", "--check", "test -e fixed", code=40)
    do(web, f"/inbox/{NAME}.1/answer", text="Be\r\nbriefer.")
    project.recorded("PersonAsked", 2)
    do(web, f"/inbox/{NAME}.2/approve")
    assert "settled already" in do(web, f"/inbox/{NAME}.2/reject")["warnings"][0]
    project.recorded("PersonAsked", 3)
    do(web, f"/inbox/{NAME}.3/answer", text="Touch it")
    project.recorded("TrackEnded")
    assert "Be\nbriefer." in project.prompts()[1] and project.status()["verified"]
    assert sources(project, "ItemSettled") == [BY] * 3
    assert sources(project, "TrackStarted") == [person()]


def test_editing_checks_keeps_the_names_and_roles_of_those_that_stay(project, web):
    project.commit({"treadle.toml": '[checks.last]\ncommand = "true"\nrole = "final"\n'})
    project.run()
    do(web, f"{TRACK}/settings", checks="true\ntest -e README")
    kept, _ = project.events("SettingsChanged")[0]["settings"]["checks"]
    assert (kept["name"], kept["role"]) == ("last", "final")


def test_none_takes_a_setting_away_and_a_blank_field_keeps_it(project, web):
    project.run("--check", "true", "--fallback-agent", "command:agent", "--max-turns", "9")
    do(web, f"{TRACK}/settings", checks="none", fallback_agent=" None ", max_turns="")
    settings = project.events("SettingsChanged")[0]["settings"]
    assert (settings["checks"], settings["fallback_agent"], settings["max_turns"]) == ([], None, 9)


def test_a_form_that_is_sent_twice_acts_once(project, web):
    do(web, "/tracks", key="a", **START)
    project.recorded("TrackEnded")
    do(web, "/tracks", key="a", **START)
    assert len(project.events("TrackStarted")) == 1
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda text: do(web, f"{TRACK}/say", key="a", text=text), "XXXY"))
    said = [event["prompt"] for event in project.events("PromptQueued")]
    assert sorted(one["text"] for one in said if one["kind"] == "person") == ["X", "Y"]


def test_a_refusal_gives_its_reason_and_keeps_what_was_typed(project, web):
    response = web.post("/tracks", task="</textarea><b>Long words", max_turns="many")
    assert (
        response.status_code == 422 and "Turns at most: it must be a whole number" in response.text
    )
    assert "&lt;/textarea&gt;&lt;b&gt;Long words" in response.text
    for path, fields, reason in [
        ("/tracks", {**START, "folder": "no\0where"}, "UTF-8 text"),
        ("/tracks", {**START, "folder": "nowhere"}, "is not a folder"),
        ("/tracks", {**START, "notify_command": "true"}, "has no field"),
        ("/tracks", {**START, "worktree": "perhaps"}, "on or off"),
        ("/fleets", {**START, "size": "99"}, "rivals, and not 99"),
        ("/tracks/é/say", {"text": "Hello"}, "no track is named"),
        ("/inbox/x.1/reject", {}, "no item"),
        ("/watches/a/b/stop", {}, "no watch"),
    ]:
        assert reason in web.post(path, JSON, **fields).json()["error"]
    assert not project.events("TrackStarted")


def test_a_fleet_is_started_and_pages_are_served_while_its_winner_is_promoted(project, web):
    project.agent("touch fixed; claim COMPLETE")
    check = 'test ! -e "$NOTES/slow" || gate merged'
    fleet = {**START, "size": "2", "checks": check, "key": "a"}
    do(web, "/fleets", **fleet)
    project.recorded("TrackEnded", 2)
    do(web, "/fleets", **fleet)
    (project.notes / "slow").touch()
    project.commit({"later": ""})  # So that the merge is a new tree, which is checked.
    with ThreadPoolExecutor() as pool:
        promoting = pool.submit(do, web, f"{TRACK}-1/promote")
        project.reached("merged")
        assert web.get("/").status_code == 200
        project.open("merged")
        promoting.result()
    do(web, f"{TRACK}-1/promote")
    assert (project.root / "fixed").exists()
    assert sources(project, "PromotionRequested") == [BY]
    assert sources(project, "TrackStarted") == [BY] * 2


def test_repair_is_enabled_and_cancelled(project, github):
    Branch(project, github)
    project.run()
    web = Web(project).sign_in()
    do(web, f"{TRACK}/repair/enable", github=github.name, attempts="2", deadline="1h")
    do(web, f"{TRACK}/repair/cancel")
    [enabled], [disabled] = project.events("RepairEnabled"), project.events("RepairDisabled")
    assert (enabled["by"], enabled["mandate"]["attempts"]) == (BY, 2)
    assert BY in disabled["summary"]


def test_a_watch_is_directed_and_stopped(project, github, web):
    Watching(project, github).start()
    do(web, f"/watches/{github.name}/say", text="poll every hour")
    do(web, f"/watches/{github.name}/stop")
    assert sources(project, "IntervalSet") == [person(), BY]
    assert sources(project, "WatchIdled") == [BY]


def test_a_watchs_track_is_not_offered_for_promotion(project, github, web):
    watch = Watching(project, github)
    project.agent("echo done >resolved; claim COMPLETE")
    watch.issue()
    watch.start()
    watch.item("branch")
    name = "acme-shop-issue-1"
    assert project.status(name)["diff_lines"]
    page = web.get(f"/tracks/{name}").text
    assert "Add totals" in page and "/promote" not in page


def test_an_uploaded_file_is_shown_and_not_kept(project, web):
    def opened(content, name="../run.jsonl"):
        return web.post("/open", files={"file": (name, content)})

    assert TASK in opened(EXPORT.read_bytes()).text
    trajectory = b'{"type":"session_start","data":{"task":"<b>Elsewhere"}}\n'
    assert "&lt;b&gt;Elsewhere" in opened(trajectory).text
    for content in (b"", b"\xff\xfe junk", EXPORT.read_bytes()[:-200]):
        response = opened(content)
        assert response.status_code == 422 and "run.jsonl" in response.text
    assert not project.events("TrackStarted")


def test_an_item_is_skipped_and_a_standing_instruction_is_given_and_withdrawn(project, web):
    project.commit({"PLAN.md": "- [ ] Parse <b>it</b>\n- [ ] Print it\n"})
    project.agent("claim NEXT")
    project.run("--plan", "PLAN.md", "--max-turns", "1", code=10)
    do(web, f"{TRACK}/skip", item=project.status()["items"]["list"][0]["id"])
    do(web, f"{TRACK}/say", text="No tabs", always="on")
    page = web.get(TRACK).text
    assert ">skipped</span>" in page and "Parse &lt;b&gt;it" in page and "· always" in page
    assert sources(project, "PlanItemSkipped") == [BY]
    do(web, f"{TRACK}/withdraw", prompt=project.status()["standing"][0]["id"])
    assert project.status()["standing"] == []


def test_a_review_of_a_running_parallel_plan_reaches_one_agent(project, web):
    project.commit(plan(a="", b="", c=""))
    project.agent("""[ -z "$TREADLE_PLAN_ITEM" ] && touch renamed || gate "$TREADLE_PLAN_ITEM"
        touch "made-$TREADLE_PLAN_ITEM"; grep -q 'Rename it' "$PROMPT" && echo x >>"$NOTES/heard"
        claim COMPLETE""")
    host = start(project, "--check=true")
    project.reached("c")
    comments = '[{"file": "made-a", "line": 1, "text": "Rename it"}]'
    [warning] = do(web, "/tracks/night/review", comments=comments)["warnings"]
    assert "items have landed" in warning
    for item in "abc":
        project.open(item)
    host.wait()
    assert (project.notes / "heard").read_text() == "x\n"
    assert "renamed" in project.git("ls-tree", "treadle/night")


def test_a_review_of_one_iteration_hides_no_other_and_says_that_it_waits(project, web):
    project.agent('touch "f$TREADLE_TURN"; claim NEXT')
    project.run("--max-iterations=2", code=10)
    page = web.get(f"{TRACK}/diff?item=%231").text
    tree = re.search(r'name="tree" value="(\w+)"', page)[1]
    assert "raise the limit" in do(web, f"{TRACK}/review", text="No.", tree=tree)["warnings"][0]
    assert 'data-file="f2"' in web.get(f"{TRACK}/diff?new").text
    assert web.post(f"{TRACK}/review", comments="[1]").status_code == 422
