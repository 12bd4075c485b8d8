"""Hard items, memory and a person's changes of mind, through the real command."""

import json

import pytest

from tests.support.project import NAME

CHECK = ("--check", "! grep -rs BROKEN src")
PLAN = ("--plan", "PLAN.md", *CHECK)

# The item in hand is $n. `finish` does it well, and `botch` breaks the check.
HELPERS = r"""
n=$(sed -n '/Do only this item now/,$p' "$PROMPT" | grep -o 'Part [0-9]' | head -1 | cut -c6)
turn=$TREADLE_TURN; mkdir -p src
tick() { sed "s/\[ \] Part $n/[x] Part $n/" PLAN.md >"$NOTES/plan"; cat "$NOTES/plan" >PLAN.md; }
finish() { echo done >"src/$n"; tick; echo "SUMMARY: Do part $n"; claim COMPLETE; }
botch() { echo "BROKEN $turn" >"src/$n"; tick; echo "SUMMARY: Try $turn"; claim NEXT; }
"""
ALL_BUT_2 = 'if [ "$n" = 2 ]; then botch; else finish; fi'
CLEAN = ("--check", "! grep -rs BROKEN src >/dev/null")


def checklist(*numbers):
    return "".join(f"- [ ] Part {n}\n" for n in numbers)


def plan(project, script, items=4):
    project.commit({"PLAN.md": checklist(*range(1, items + 1))})
    project.agent(HELPERS + script)


def states(project, name=NAME):
    return [item["state"] for item in project.status(name)["items"]["list"]]


def ids(project):
    return [item["id"] for item in project.status()["items"]["list"]]


def delete_item(project, number):
    lines = (project.root / "PLAN.md").read_text().splitlines(keepends=True)
    project.write({"PLAN.md": "".join(one for one in lines if f"Part {number}" not in one)})


# Hard items


@pytest.mark.parametrize("place", ["--worktree", "--no-worktree"])
def test_an_item_that_uses_up_its_corrections_is_set_aside_and_the_rest_go_on(project, place):
    plan(project, ALL_BUT_2)
    out = project.run(*PLAN, place, code=40).out
    assert "Giving up on the item: after 5 corrections" in out
    assert "Iteration 3: Part 3" in out and "  ✗ " in out and " failed " in out
    assert states(project) == ["done", "set_aside", "done", "done"]
    [item] = project.inbox()
    assert item["kind"] == "failed_item"
    assert "Try 2" in item["evidence"] and "Try 7" in item["evidence"]
    assert '"Part 2" failed, and is set aside' in project.treadle("why", NAME).out

    project.agent(HELPERS + "finish")
    project.treadle("answer", item["id"], "Use the other parser.")
    project.treadle("resume", NAME)
    assert "Use the other parser." in project.prompts()[-1]
    assert project.status()["verified"]


def test_skipping_the_item_that_failed_lets_the_track_complete(project):
    plan(project, ALL_BUT_2, items=3)
    project.run(*PLAN, "--worktree", code=40)
    assert '"Part 2", is skipped' in project.treadle("skip", NAME, ids(project)[1]).out
    assert "skipped already" in project.treadle("skip", NAME, "part 2").out
    assert project.inbox() == []
    project.agent("claim COMPLETE")
    project.treadle("resume", NAME)
    status = project.status()
    assert (status["verified"], status["items"]["done"], status["items"]["total"]) == (True, 2, 2)
    assert states(project) == ["done", "skipped", "done"]


def test_three_items_in_a_row_that_fail_alike_stop_the_track_with_a_question(project):
    plan(project, "botch", items=5)
    project.run("--plan", "PLAN.md", *CLEAN, "--worktree", code=40)
    assert states(project) == ["set_aside"] * 3 + ["current", "to_do"]
    assert [item["kind"] for item in project.inbox()] == ["repeated_failure"] + ["failed_item"] * 3
    project.agent(HELPERS + "finish")
    project.treadle("resume", NAME)
    assert project.status()["verified"]


def test_a_stronger_agent_gets_one_session_and_the_next_item_goes_back(project):
    plan(project, ALL_BUT_2, items=3)
    project.agent(HELPERS + 'echo "$n" >>"$NOTES/strong"; finish', name="strong")
    out = project.run(*PLAN, "--escalate-to", "command:strong").out
    assert "Escalating to strong: after 5 corrections" in out
    assert (project.notes / "strong").read_text() == "2\n"
    assert "Another agent has tried this" in project.prompts()[-2]
    assert "Try 7" in project.prompts()[-2]
    assert project.status()["verified"]


def test_a_stuck_track_can_be_resumed_with_a_stronger_agent(project):
    project.agent("claim COMPLETE")
    project.agent("touch fixed; claim COMPLETE", name="strong")
    project.run("--check", "test -e fixed", code=13)
    assert "not found" in project.treadle("resume", "--escalate-to", "codex", code=1).err
    project.treadle("resume", NAME, "--escalate-to", "command:strong")
    assert "It escalated to strong" in project.treadle("why", NAME).out


def test_a_ci_job_escalates_and_a_fork_inherits_the_stronger_agent(project, tmp_path):
    plan(project, ALL_BUT_2, items=2)
    project.agent(HELPERS + "finish", name="strong")
    flags = "--name", NAME, "--agent-command", "agent", "--escalate-to", "command:strong"
    project.treadle("ci", *flags, *PLAN, "--out", str(tmp_path / "out"))
    project.treadle("fork", NAME, "--iteration", "1")
    assert len(project.events("Escalated")) == 2


def test_the_stronger_agent_is_vetted_and_no_repository_may_name_it(project):
    assert "stronger agent" in project.run("--escalate-to", "codex@big", code=1).err
    project.commit({"treadle.toml": 'escalate_to = "command:true"\n'})
    assert 'cannot set "escalate_to"' in project.run(code=1).err
    assert project.prompts() == []


# Work that is none


def test_an_agent_that_only_adds_to_its_notes_is_stuck(project):
    project.agent('echo "Turn $TREADLE_TURN" >>progress.txt; claim NEXT')
    project.run("--check", "true", "--max-iterations", "12", code=13)


def test_a_plan_that_is_only_ticked_is_not_verified(project):
    plan(project, "tick; claim NEXT", items=2)
    project.run(*PLAN)
    status = project.status()
    assert not status["verified"]
    assert "only the plan" in status["reason"]


# Changing your mind


def test_an_item_deleted_while_the_track_is_paused_is_not_assigned(project):
    plan(project, '[ "$n" = 1 ] && gate first; finish', items=3)
    host = project.start_run(*PLAN)
    project.reached("first")
    project.treadle("pause", NAME)
    project.open("first")
    project.recorded("PlanNoted")
    delete_item(project, 2)
    project.treadle("resume", NAME)
    assert 'A person edited the plan: removed "Part 2"' in host.wait().out
    assert project.events("ClaimRejected") == []
    assert states(project) == ["done", "done"]


@pytest.mark.parametrize("command", ["resume", "restart"])
def test_an_item_deleted_after_the_track_has_ended_is_not_assigned(project, command):
    plan(project, "finish", items=3)
    project.run(*PLAN, "--max-iterations", "1", code=10)
    delete_item(project, 2)
    project.treadle(command, NAME, "--max-iterations", "9")
    assert len(project.events("PlanAdopted")) == 1
    assert project.events("ClaimRejected") == []
    assert sorted(path.name for path in (project.root / "src").iterdir()) == ["1", "3"]


def test_skipping_the_item_in_hand_interrupts_its_turn(project):
    plan(project, '[ "$n" = 1 ] && echo BROKEN >src/1 && gate never; finish', items=2)
    host = project.start_run(*PLAN, "--worktree")
    project.reached("never")
    project.treadle("skip", NAME, "Part 1")
    assert 'Skipped "Part 1", by ' in host.wait().out
    assert states(project) == ["skipped", "done"]
    assert project.status()["verified"]


def test_skip_says_what_is_wrong_and_an_agent_may_not_use_it(project):
    plan(project, f'treadle skip {NAME} "Part 2" 2>"$NOTES/refusal"; finish', items=3)
    project.run(*PLAN, "--max-iterations", "1", code=10)
    assert "only a person may skip an item" in (project.notes / "refusal").read_text()
    for item, fault in {
        "9": "no item of PLAN.md matches",
        "Part": "3 items match",
        "Part 1": "is done already",
        " ": "cannot be used",
    }.items():
        assert fault in project.treadle("skip", NAME, item, code=1).err
    assert states(project) == ["done", "current", "to_do"]
    project.agent("claim COMPLETE")
    project.run("--name", "plain")
    assert "has no plan" in project.treadle("skip", "plain", "1", code=1).err


def test_a_reply_to_words_said_between_two_items_need_tick_nothing(project):
    script = 'if [ "$TREADLE_TURN" = 2 ]; then claim NEXT; else gate first; finish; fi'
    plan(project, script, items=2)
    host = project.start_run(*PLAN)
    project.reached("first")
    project.treadle("say", NAME, "Is all well?")
    project.open("first")
    host.wait()
    assert "Is all well?" in project.prompts()[1]
    assert project.events("ClaimRejected") == []


def test_a_standing_instruction_reaches_each_session_until_it_is_withdrawn(project):
    plan(project, 'case "$n" in 1|3) gate "$n";; esac; finish')
    host = project.start_run(*PLAN)
    project.reached("1")
    assert f"treadle withdraw {NAME} p2" in project.treadle("say", NAME, "No tabs.", "--always").out
    project.open("1")
    project.reached("3")
    assert "p2 (always)\n    │ No tabs." in project.treadle("queue", NAME).out
    assert json.loads(project.treadle("queue", NAME, "--json").out) == [
        {"id": "p2", "kind": "person", "text": "No tabs.", "always": True, "waiting": False}
    ]
    assert "Always p2: No tabs." in project.treadle("status", NAME).out
    project.treadle("withdraw", NAME, "p2")
    project.open("3")
    host.wait()
    assert [prompt.count("No tabs.") for prompt in project.prompts()] == [0, 1, 1, 0]


# Memory


@pytest.mark.parametrize("flags", [PLAN, CHECK], ids=["plan", "no plan"])
def test_a_lesson_reaches_later_sessions_and_a_note_reaches_the_person(project, flags):
    script = """n=$TREADLE_TURN; echo done >"src/$n"; tick; echo "SUMMARY: Do step $n"
    [ "$n" = 1 ] && printf 'LESSON: Seed the database first.\\nNOTE: I guessed the port.\\n'
    [ "$n" = 3 ] && claim COMPLETE || claim NEXT"""
    plan(project, script, items=3)
    assert "Note: I guessed the port." in project.run(*flags).out
    last = project.prompts()[2]
    assert "    - Seed the database first." in last and "Do step 2" in last
    assert project.status()["notes"] == ["I guessed the port."]


def test_a_fork_has_that_iterations_plan_and_lessons_and_todays_wishes(project):
    plan(project, 'echo "LESSON: Lesson of $n."; finish')
    project.run(*PLAN, "--max-iterations", "1", code=10)
    project.write({"PLAN.md": (project.root / "PLAN.md").read_text() + checklist(5)})
    project.treadle("say", NAME, "No tabs.", "--always")
    project.treadle("skip", NAME, "Part 3")
    project.treadle("resume", NAME, "--max-iterations", "9")
    before = len(project.prompts())
    project.treadle("fork", NAME, "--iteration", "1", "--name", "other")
    first = project.prompts()[before]
    assert "No tabs." in first and "Lesson of 1." in first and "Lesson of 2." not in first
    assert states(project, "other") == ["done", "done", "skipped", "done"]
    assert project.events("ClaimRejected") == []


# Before the start


STORIES = [
    {"id": "A", "title": "Schema", "passes": True},
    {"id": "B", "title": "Report", "passes": False, "dependsOn": ["C"]},
    {"id": "C", "title": "Import", "passes": False, "dependsOn": ["A"]},
]


def test_a_dry_run_does_not_repeat_an_id_that_begins_the_title(project):
    project.commit({"tasks.md": "- [ ] T001 Add the schema\n- [ ] T002 Import it\n"})
    assert "[ ] T002  Import it" in project.run("--plan", "tasks.md", "--dry-run").out


def test_a_dry_run_lists_the_items_and_the_agent_is_given_the_next_ones_id(project):
    project.commit({"prd.json": json.dumps({"userStories": STORIES})})
    shown = project.run("--plan", "prd.json", "--dry-run").out
    assert "[x] A  " in shown and "Report (after C)" in shown and "Import (next; after A)" in shown
    found = json.loads(project.run("--plan", "prd.json", "--json", "--dry-run").out)
    assert [(one["id"], one["done"], one["optional"], one["after"]) for one in found["items"]] == [
        ("A", True, False, []),
        ("B", False, False, ["C"]),
        ("C", False, False, ["A"]),
    ]
    assert found["next"] == "C" and "Import" in found["prompt"]
    project.agent('echo "$TREADLE_PLAN_ITEM" >"$NOTES/item"; claim STOP')
    project.run("--plan", "prd.json", code=30)
    assert (project.notes / "item").read_text() == "C\n"


def test_with_no_plan_there_are_no_items_and_none_is_inherited(project):
    found = json.loads(project.run("--dry-run", "--json").out)
    assert (found["items"], found["next"]) == ([], None)
    assert "--json needs --dry-run" in project.run("--json", code=2).err
    project.agent('echo "${TREADLE_PLAN_ITEM-unset}" >"$NOTES/item"; claim COMPLETE')
    project.run(env={"TREADLE_PLAN_ITEM": "outer"})
    assert (project.notes / "item").read_text() == "unset\n"


def test_each_commit_is_named_after_its_item(project):
    plan(project, "finish", items=2)
    project.run(*PLAN, "--auto-commit")
    subjects = project.git("log", "-2", "--format=%s").splitlines()
    assert subjects == ["Part 2", "Part 1"]


def test_a_blocked_item_says_how_to_drop_it_and_names_no_edits_if_it_made_none(project):
    plan(project, 'if [ "$n" = 1 ]; then echo "Which key?"; claim BLOCKED; else finish; fi', 2)
    project.run(*PLAN, "--worktree", code=40)
    shown = project.treadle("inbox").out
    assert f"treadle skip {NAME} 1" in shown
    assert "Its edits" not in shown
