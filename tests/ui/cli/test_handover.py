"""`treadle resume` with no name."""

import json
from datetime import UTC, datetime

import pytest

from tests.support.project import NAME

AGENT = ("--agent-command", "agent")
LOOP = ".ralph/loop.md"


def loop_file(task="Mend it", **values):
    usual = {"running": False, "iteration": 3, "max_iterations": 7, "loop_token": "c0ffee"}
    lines = (f"{key}: {json.dumps(value)}" for key, value in (usual | values).items())
    return "\n".join(["---", *lines, "---", "", task, ""])


def items(*passes, **more):
    common = {"category": "feature", "steps": ["look"], **more}
    return [common | {"description": f"Part {n}", "passes": p} for n, p in enumerate(passes, 1)]


def manifest(*passes):
    terms = {"verification_gates": [{"name": "gate", "command": "true"}]}
    listed = items(*passes, regression_notes="")
    return json.dumps({"version": 1, "items": listed, "runtime_contract": terms})


def statuses(project):
    return json.loads(project.treadle("status", "--json").out)


def test_with_nothing_to_resume_it_says_how_to_start(project):
    assert "treadle run" in project.treadle("resume", code=1).err


def test_the_workspaces_track_goes_on_and_an_older_loop_file_is_left_alone(project):
    project.write({LOOP: loop_file()})
    project.agent('[ "$TREADLE_TURN" = 1 ] && claim NEXT || claim COMPLETE')
    project.run("--max-iterations", "1", code=10)
    project.treadle("resume", "--max-iterations", "2")
    assert [(s["name"], s["outcome"]) for s in statuses(project)] == [(NAME, "complete")]


def test_an_unfinished_track_comes_before_a_newer_loop_file(project):
    project.agent("claim BLOCKED")
    project.run(code=40)
    project.write({LOOP: loop_file()})
    assert f"{NAME}.1" in project.treadle("resume", code=40).out


def test_a_plain_loop_is_taken_over_once_and_its_file_is_not_written(project):
    text = loop_file("@TODO.md", model_provider="acme", model_id="large")
    project.write({LOOP: text, "treadle.toml": 'plan = "absent.md"\nmax_iterations = 50'})
    out = project.treadle("resume", *AGENT).out
    assert "Not carried over: its model (acme/large)" in out
    assert "# Task\n\n@TODO.md" in project.prompts()[0]
    assert (project.root / LOOP).read_text() == text

    (project.root / LOOP).touch()
    assert "is complete" in project.treadle("resume", *AGENT, code=1).err
    [status] = statuses(project)
    assert (status["iteration"], status["limits"]["iterations"]) == (3, 7)


def test_what_was_done_since_a_bundles_snapshot_is_judged_too(project):
    snapshot = json.dumps(items(False, False, False))
    project.commit(
        {
            ".ralph/plan.md": "A plan.",
            ".ralph/prompt.md": "Edited since.",
            ".ralph/progress.md": "",
            ".ralph/items.json": manifest(True, True, False),
            "finished.json": manifest(True, True, True),
            LOOP: loop_file("As it began.", bundle_mode=True, bundle_items_snapshot=snapshot),
        }
    )
    project.agent("""
        [ "$TREADLE_TURN" = 1 ] && claim NEXT && exit
        touch work; cp finished.json .ralph/items.json; claim COMPLETE
    """)
    project.treadle("resume", *AGENT)
    first, second = project.prompts()
    assert "As it began." in first
    assert "exactly one item may be ticked" in second
    assert statuses(project)[0]["verified"]


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"running": True}, "has a live owner"),
        ({"stop_reason": "complete"}, "is complete"),
        ({"stop_reason": "max_iterations", "iteration": 7}, "treadle resume --max-iterations 16"),
        ({"iteration": 0}, "loop.md, line 3"),
    ],
)
def test_a_loop_that_cannot_be_taken_over_starts_nothing(project, values, reason):
    project.write({LOOP: loop_file(**values, owner_heartbeat_at=datetime.now(UTC).isoformat())})
    assert reason in project.treadle("resume", *AGENT, code=1).err
    assert project.events("TrackStarted") == []
