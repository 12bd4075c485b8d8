"""The daemon's socket offers every command of the table."""

import json
import re

from tests.app.repairs.branch import Branch
from tests.support.project import NAME, TASK
from tools.generate import ROOT
from treadle.app.commands.table import COMMANDS
from treadle.ui.cli import catalogue
from treadle.ui.ipc.messages import SOURCE

SERVERS = {"daemon", "web", "mcp", "webhook"}
REQUEST_OF = dict.fromkeys(("approve", "reject", "answer", "dismiss"), "Settle") | {
    "fleet": "StartFleet",
    "status": "ListTracks",
    "log": "ReadEvents",
    "queue": "ListPrompts",
    "pr": "OpenPullRequest",
    "rm": "Remove",
    "inbox": "ListInbox",
    "repair": "EnableRepair",
    "watch": "StartWatch",
    "hosts": "ListHosts",
    "gc": "CleanUp",
}


def test_the_reference_has_every_request_with_its_fields_and_its_reply():
    page = (ROOT / "docs/reference/daemon.md").read_text()
    for request, command in COMMANDS.items():
        [row] = re.findall(rf"(?m)^\| `{request.__struct_config__.tag}` \|.*", page)
        names = (*request.__struct_fields__, command.reply.__struct_config__.tag)
        assert [name for name in names if f"`{name}`" not in row] == [], row


def test_a_track_is_paused_changed_stopped_and_restarted(project, wire):
    project.agent("gate turn; claim NEXT")
    project.detach()
    project.reached("turn")
    assert wire.ask("Pause", track=NAME)["track"]["phase"] == "pausing"
    assert "is running" in wire.ask("Restart", track=NAME)["message"]
    changed = wire.ask("ChangeSettings", track=NAME, settings={"max-time": "2h"})
    assert changed["track"]["limits"]["seconds"] == 7200
    assert "cannot set" in wire.ask("ChangeSettings", track=NAME, settings={"base": "x"})["message"]
    assert wire.ask("Stop", track=NAME, now=True)["track"]["outcome"] == "stopped"

    project.agent("echo Totals >work; claim COMPLETE")
    assert wire.ask("Restart", "again", track=NAME)["changed"]
    project.recorded("TrackEnded", 2)
    assert not wire.ask("Restart", "again", track=NAME)["changed"]
    assert [event["by"] for event in project.events("TrackRestarted")] == [SOURCE]

    assert "complete" in wire.ask("Why", track=NAME)["explanation"]["causes"][0]["text"].lower()
    first, rest = wire.ask("Diff", track=NAME, limit=9), wire.ask("Diff", track=NAME, offset=9)
    assert (first["more"], rest["more"]) == (True, False)
    assert first["text"] + rest["text"] == project.treadle("diff", NAME).out


def test_a_prompt_wakes_an_ended_foreground_track_only_with_an_environment(project, wire):
    project.agent("claim COMPLETE")
    project.run()
    project.start_daemon()
    waiting = wire.ask("Say", track=NAME, text="First.")
    assert (waiting["track"]["state"], len(waiting["track"]["queue"])) == ("ended", 1)
    assert "Send Resume" in waiting["warnings"][0]
    assert wire.ask("Resume", track=NAME, environment=project.environment)["changed"]
    project.recorded("TrackEnded", 2)
    assert "First." in project.prompts()[-1]

    project.treadle("resume", NAME, "--force", "--no-detach")
    woken = wire.ask("Say", track=NAME, text="Second.", environment=project.environment)
    assert (woken["track"]["detached"], woken["warnings"]) == (True, [])
    project.recorded("TrackEnded", 4)
    assert "Second." in project.prompts()[-1]


def test_a_request_that_lacks_an_environment_is_told_to_give_one(project, wire):
    project.agent("claim COMPLETE")
    project.run()
    project.start_daemon()
    change = {"track": NAME, "settings": {"max_turns": 7}}
    refusal = wire.ask("ChangeSettings", **change)["message"]
    assert 'with "environment"' in refusal and "treadle resume" not in refusal
    changed = wire.ask("ChangeSettings", **change, environment=project.environment)["track"]
    assert (changed["limits"]["turns"], changed["outcome"]) == (7, "complete")


def test_the_past_is_shown_as_the_command_line_shows_it(project, wire):
    project.agent("echo Totals >work; claim COMPLETE")
    project.start_daemon()
    place = {"folder": str(project.root), "environment": project.environment}
    settings = {"agent_command": "agent"}
    wire.ask("Run", **place, task="@nobody", task_is_text=True, name=NAME, settings=settings)
    project.recorded("TrackEnded")
    assert "@nobody" in project.prompts()[0]
    [turn] = (e for e in wire.ask("ReadEvents")["events"] if e["type"] == "TurnStarted")
    printed = project.treadle("why", NAME, "--json", "--at", str(turn["position"])).out
    then = wire.ask("Why", track=NAME, at=turn["position"])["explanation"]
    assert json.loads(printed) == then != wire.ask("Why", track=NAME)["explanation"]
    assert wire.ask("Diff", track=NAME, version=turn["version"])["text"] == ""
    assert "+Totals" in wire.ask("Diff", track=NAME, version=999)["text"]


def test_a_plan_is_asked_for(project, wire):
    project.agent("claim STOP")
    project.start_daemon()
    plan = {"folder": str(project.root), "environment": project.environment, "goal": "Add CSV"}
    assert "cannot set" in wire.ask("Plan", **plan, settings={"checks": ["true"]})["message"]
    assert wire.ask("Plan", **plan, settings={"agent_command": "agent"})["track"]["detached"]
    project.recorded("TurnCounted")
    assert "Add CSV" in project.prompts()[0] and ".ralph/" in project.prompts()[0]


def test_a_fleets_rival_is_forked_promoted_and_cleaned_up(project, wire):
    project.agent("touch fixed; claim COMPLETE")
    project.start_daemon()
    check = 'test -n "$GIVEN" && test -e fixed && { test ! -e "$NOTES/slow" || gate merged; }'
    fleet = {
        "folder": str(project.root),
        "environment": project.environment | {"GIVEN": "by the client"},
        "task": TASK,
        "settings": {"checks": [check]},
        "rivals": ["command:agent"] * 2,
    }
    assert "rivals:" in wire.ask("StartFleet", **fleet | {"rivals": ["@"]})["message"]
    started = [wire.ask("StartFleet", "once", **fleet) for _ in "12"]
    assert [(one["fleet"], one["changed"]) for one in started] == [(NAME, True), (NAME, False)]
    project.recorded("TrackEnded", 2)

    assert wire.ask("Fork", track=f"{NAME}-1", iteration=1, name="fork")["track"]["detached"]
    project.recorded("TrackEnded", 3)

    (project.notes / "slow").touch()
    project.commit({"later": ""})  # So that the merge is a new tree, which is checked.
    with wire.connect() as promoting:
        promoting.send(wire.request("Promote", track=f"{NAME}-2"))
        project.reached("merged")
        assert len(wire.ask("ListTracks")["tracks"]) == 3
        project.open("merged")
        assert json.loads(promoting.recv())["body"]["track"]["promoted_into"]
    assert (project.root / "fixed").exists()
    assert not wire.ask("Promote", track=f"{NAME}-2")["changed"]

    for dry_run, action in ((True, "would_remove"), (False, "removed")):
        leftovers = wire.ask("CleanUp", dry_run=dry_run)["leftovers"]
        mine = {one["kind"]: one["action"] for one in leftovers if one["track"] == f"{NAME}-2"}
        assert (mine["worktree"], mine["spool"]) == (action, "kept")
    assert "Traceback" not in project.daemon_output()


def test_repair_is_enabled_and_cancelled(project, github, wire):
    Branch(project, github)
    project.run()
    project.start_daemon()
    enable = {"environment": project.environment, "track": NAME}
    assert "attempts" in wire.ask("EnableRepair", **enable, terms={"attempts": 0})["message"]
    assert "unknown key" in wire.ask("EnableRepair", **enable, terms={"tries": 1})["message"]
    assert "Give a track" in wire.ask("EnableRepair", environment={})["message"]
    terms = {"github": github.name, "attempts": 2, "deadline": "1h"}
    replies = [wire.ask("EnableRepair", "once", **enable, terms=terms) for _ in "12"]
    assert [one["changed"] for one in replies] == [True, False]
    assert replies[0]["track"]["repair"]["max_attempts"] == 2
    listed = wire.ask("ListRepairs", track=NAME)
    assert (listed["track"]["repair"]["max_attempts"], listed["attempts"]) == (2, [])
    assert [wire.ask("CancelRepair", track=NAME)["changed"] for _ in "12"] == [True, False]


def test_a_watch_is_started_directed_and_stopped(project, github, wire):
    project.start_daemon()
    assert "there is no watch" in wire.ask("StopWatch")["message"]
    place = {"folder": str(project.root), "environment": project.environment}
    terms, settings = {"github": github.name, "every": "5m"}, {"agent_command": "agent"}
    started = wire.ask("StartWatch", **place, terms=terms, settings=settings)
    assert started["watch"]["every_seconds"] == 300
    project.recorded("BoardChanged")
    assert wire.ask("DirectWatch", words="poll every hour")["understood"] == "scan every 1h"
    assert wire.ask("StopWatch", github=github.name)["watch"]["state"] == "idle"
    [watch] = wire.ask("ListWatches")["watches"]
    assert (watch["every_seconds"], watch["state"]) == (3600, "idle")


def test_an_item_is_skipped_and_an_instruction_stands(project, wire):
    project.commit({"PLAN.md": "- [ ] Parse\n- [ ] Print\n"})
    project.agent("gate turn")
    project.detach("--plan", "PLAN.md")
    project.reached("turn")
    items = wire.ask("Skip", track=NAME, item="2")["track"]["items"]["list"]
    assert [item["state"] for item in items] == ["current", "skipped"]
    assert "no item" in wire.ask("Skip", track=NAME, item="3")["message"]
    [standing] = wire.ask("Say", track=NAME, text="No tabs.", always=True)["track"]["standing"]
    assert wire.ask("Withdraw", track=NAME, prompt=standing["id"])["track"]["standing"] == []


def test_the_queue_and_the_hosts_are_listed_as_the_command_line_lists_them(project, wire):
    project.agent("gate turn; claim COMPLETE")
    project.detach()
    project.reached("turn")
    wire.ask("Say", track=NAME, text="Once.")
    wire.ask("Say", track=NAME, text="Ever.", always=True)
    prompts = wire.ask("ListPrompts", track=NAME)["prompts"]
    assert [(one["text"], one.get("waiting")) for one in prompts] == [
        ("Once.", None),
        ("Ever.", True),
    ]
    assert prompts == json.loads(project.treadle("queue", NAME, "--json").out)
    [host] = wire.ask("ListHosts")["hosts"]
    assert host["tracks"] == [NAME]
    assert [host] == json.loads(project.treadle("hosts", "--json").out)


def test_a_track_is_replayed_in_pages_verified_and_exported(project, wire):
    project.agent("echo Tötals >work; claim COMPLETE")
    project.run()
    project.start_daemon()
    whole = wire.ask("Replay", track=NAME)
    first, rest = wire.ask("Replay", track=NAME, limit=2), wire.ask("Replay", track=NAME, offset=2)
    assert first["steps"] + rest["steps"] == whole["steps"]
    assert (first["more"], rest["more"], whole["track"]["outcome"]) == (True, False, "complete")
    [turn] = (step for step in whole["steps"] if step["kind"] == "turn")
    then = wire.ask("Replay", track=NAME, at=turn["position"])
    assert (then["steps"][-1], then["track"]["outcome"]) == (turn, None)

    assert wire.ask("Rebuild")["saved_states"] == wire.ask("VerifyLog")["saved_states"] > 0
    printed = json.loads(project.treadle("replay", NAME, "--verify", "--json").out)
    assert wire.ask("VerifyLog", track=NAME) == printed | {"type": "LogVerified"}

    exported = project.treadle("export", NAME).out
    assert "+Tötals" in exported
    assert wire.ask("Export", track=NAME, environment=project.environment)["text"] == exported
    (file := project.notes / "run.jsonl").write_text(exported)
    for request in ("Replay", "VerifyLog", "Why"):
        assert wire.ask(request, track=str(file))["code"] == "refused"


def test_an_export_masks_the_secrets_of_the_asker_and_not_of_the_daemon(project, wire):
    project.start_daemon()
    project.commit({"notes": "zq81dummyvalue77aa\n"})
    project.environment["SHOP_TOKEN"] = "zq81dummyvalue77aa"
    project.agent("echo more >>notes; claim COMPLETE")
    project.run()
    assert 'with "environment"' in wire.ask("Export", track=NAME)["message"]
    exported = wire.ask("Export", track=NAME, environment=project.environment)["text"]
    assert "+more" in exported and "zq81dummy" not in exported


def test_each_command_is_a_request_or_the_reference_says_why_not():
    page = (ROOT / "docs/reference/daemon.md").read_text()
    excused = page.partition("Some commands have no request")[2].partition("\n\n")[0]
    requests = {request.__struct_config__.tag for request in COMMANDS}
    for name in catalogue.COMMANDS.keys() - SERVERS:
        assert REQUEST_OF.get(name, name.title()) in requests or f"`{name}`" in excused, name


def test_a_check_that_is_given_after_the_verdict_is_run_by_a_promotion(project, wire):
    project.agent("touch made; claim COMPLETE")
    project.run("--worktree", "--check=true")
    project.start_daemon()
    given = {"track": NAME, "environment": project.environment}
    wire.ask("ChangeSettings", **given, settings={"checks": ["false"]})
    assert "failed on the merged tree" in wire.ask("Promote", **given)["message"]
