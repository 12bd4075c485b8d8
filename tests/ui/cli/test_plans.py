"""Plans and bundles, through the real command."""

import json

import pytest

from tests.adapters.plans.samples import bundle_files

BUNDLE = "@.ralph/prompt.md"

TICK = """
tick() {
    awk -v old="$2" -v new="$3" '!done && sub(old, new) { done = 1 } 1' "$1" >"$NOTES/ticked"
    cat "$NOTES/ticked" >"$1"
}
"""
TICK_BOX = TICK + "tick PLAN.md '[[] []]' '[x]'\n"
DO_ITEM = f"""{TICK}
tick .ralph/items.json '"passes": false' '"passes": true'
echo "Turn $TREADLE_TURN" >>.ralph/progress.md
git commit -qam "Do an item"
"""
CLAIM_BY_ITEMS = """grep -q '"passes": false' .ralph/items.json && claim NEXT || claim COMPLETE"""


def checklist(total, done=0):
    return "".join(f"- [{'x' if n <= done else ' '}] Part {n}\n" for n in range(1, total + 1))


def gate(command):
    return {"verification_gates": [{"name": "suite", "command": command}]}


def start_plan(project, *flags):
    return project.start("run", "--plan", "PLAN.md", "--agent-command", "agent", *flags)


def test_an_ignored_plan_needs_no_task_and_survives_a_kill(project):
    project.commit({".gitignore": "PLAN.md\n", "PLAN.md": checklist(8)})
    project.agent(f'{TICK_BOX}[ "$TREADLE_TURN" = 4 ] && gate fourth; >work; claim COMPLETE')
    first = start_plan(project, "--check", "true")
    project.reached("fourth")
    first.kill()
    status = project.treadle("status", "plan").out
    assert "✓ 3/8 items" in status
    assert "Item: Part 4" in status
    project.open("fourth")
    start_plan(project, "--check", "true").wait()
    assert [f"Part {n}" in text for n, text in enumerate(project.prompts(), 1)] == [True] * 8
    assert project.status("plan")["verified"]


def test_a_plan_cut_down_to_its_ticked_items_is_rejected_by_name(project):
    project.commit({"PLAN.md": checklist(5, done=2)})
    project.agent('git show HEAD:PLAN.md | grep -F "[x]" >PLAN.md; claim COMPLETE')
    start_plan(project, "--max-turns", "2").wait(10)
    assert '"Part 3", "Part 4", "Part 5"' in project.prompts()[1]


def test_a_tick_with_a_note_is_accepted_even_on_an_item_that_the_agent_added(project):
    project.commit({"PLAN.md": checklist(1)})
    project.agent("""
        echo "- [x] Part 1 - done, see work" >PLAN.md; echo "$TREADLE_TURN" >work
        [ "$TREADLE_TURN" = 1 ] && added="[ ] Part 2" || added="[x] Part 2 (done)"
        echo "- $added" >>PLAN.md
        claim COMPLETE
    """)
    start_plan(project, "--check", "true").wait()
    assert len(project.prompts()) == 2
    assert project.status("plan")["verified"]


def test_a_ticked_plan_is_complete_though_the_last_turn_changes_nothing(project):
    project.commit({"PLAN.md": "## Validation Commands\n- `true`\n## Work\n" + checklist(2, 2)})
    start_plan(project).wait()
    assert project.status("plan")["reason"] == "nothing was changed"


def test_a_malformed_plan_is_refused_before_any_prompt(project):
    project.commit({"prd.json": '{"userStories": [{"id": 1, "title": "A", "dependsOn": [7]}]}'})
    refusal = project.run("--plan", "prd.json", code=1).err
    assert 'prd.json: "1: A" depends on "7"' in refusal
    assert project.prompts() == []


def test_a_bundle_runs_unchanged_and_a_noisy_gate_that_passes_rejects_nothing(project):
    terms = {"require_progress_append": True, "require_commit": True}
    project.commit(bundle_files(**terms, **gate("seq 20000")))
    project.agent('echo "$TREADLE_TURN" >work; git add work\n' + DO_ITEM + CLAIM_BY_ITEMS)
    project.run("--name", "bundle", task="@.ralph\\prompt.md")
    status = project.status("bundle")
    assert (status["iteration"], status["turns"], status["verified"]) == (2, 2, True)
    assert all("Take one item from" in prompt for prompt in project.prompts())
    rows = json.loads(project.treadle("summary", "bundle", "--json").out)["rows"]
    assert [(row["result"], bool(row["lines"])) for row in rows] == [("done", True)] * 2


@pytest.mark.parametrize("ending", ["exit 3", "kill -9 $$", "sleep 60"])
def test_a_noisy_gate_that_fails_is_quoted_briefly_and_marked_as_cut(project, ending):
    project.commit(bundle_files("0", **gate(f"test -e broken || exit 0; seq 90000; {ending}")))
    project.agent(f'[ "$TREADLE_TURN" = 1 ] && touch broken || rm broken\n{DO_ITEM}claim COMPLETE')
    project.run("--check-timeout", "1s", task=BUNDLE)
    correction = project.prompts()[1]
    assert "lines cut" in correction
    assert len(correction) < 20_000


def test_a_slow_gate_outlives_its_host_and_is_not_run_again(project):
    slow = 'test -e worked || exit 0; echo ran >>"$NOTES/runs"; gate slow'
    project.commit(bundle_files("0", **gate(slow)))
    project.agent(f"touch worked\n{DO_ITEM}claim COMPLETE")
    first = project.start_run("--name", "bundle", task=BUNDLE)
    project.reached("slow")
    assert project.status("bundle")["host_pid"] == first.pid
    first.kill()
    project.open("slow")
    project.run("--name", "bundle", task=BUNDLE)
    assert (project.notes / "runs").read_text() == "ran\n"


def test_the_sixth_rejection_sets_a_bundles_item_aside(project):
    project.commit(bundle_files("0"))
    project.agent('echo "$TREADLE_TURN" >>work; claim NEXT')
    assert "6 rejected" in project.run(task=BUNDLE, code=40).out
    assert "Set aside: 1 (Part 1)" in project.treadle("status", "take-one-item-from").out
    assert len(project.prompts()) == 6


def test_advisory_gates_are_not_run_and_the_manifest_alone_names_a_bundle(project):
    project.commit(bundle_files("0", **gate("false")))
    project.agent(DO_ITEM + "claim COMPLETE")
    project.treadle(
        "run", "--plan", ".ralph/items.json", "--advisory-gates", "--agent-command", "agent"
    )
    assert "Take one item from" in project.prompts()[0]
    assert not project.status("items")["verified"]


def test_task_masters_file_is_worked_through_and_may_be_put_away_at_the_end(project):
    tasks = [
        {"id": 1, "title": "Routes", "status": "pending", "dependencies": [2]},
        {"id": 2, "title": "Schema", "status": "todo", "details": "Use snake case."},
    ]
    project.commit({"plans/tasks.json": json.dumps({"master": {"tasks": tasks}})})
    project.agent(f"""{TICK}
        echo "$TREADLE_TURN" >>work
        if [ "$TREADLE_TURN" = 1 ]; then tick plans/tasks.json todo done; claim NEXT; exit; fi
        tick plans/tasks.json pending done
        mkdir plans/completed; mv plans/tasks.json plans/completed; claim COMPLETE""")
    project.run("--plan", "plans/tasks.json", "--name", "shop", "--check", "true")
    first, _ = project.prompts()
    assert "Use snake case." in first
    assert 'set its "status" to "done"' in first
    assert project.status("shop")["verified"]
