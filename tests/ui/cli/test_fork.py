"""A fork goes on from an accepted iteration, and is held to all that its parent was."""

from pathlib import Path

import pytest

from tests.support.project import NAME, TASK

FORK = f"{NAME}-from-1"
STEPS = """echo "$TREADLE_ITERATION" >"$TREADLE_TRACK.$TREADLE_ITERATION"
if [ "$TREADLE_ITERATION" = 2 ]; then claim COMPLETE; else claim NEXT; fi"""


def fork(project, *flags, iteration=1, code=0):
    return project.treadle("fork", NAME, "--iteration", str(iteration), *flags, code=code)


def files(project, revision):
    return set(project.git("ls-tree", "--name-only", revision).split())


@pytest.mark.parametrize("flags", [(), ("--worktree",)])
def test_a_fork_has_the_accepted_tree_and_the_recorded_settings(project, flags):
    project.agent(STEPS)
    project.run("--check", "true", "--max-turns", "7", *flags)
    project.write({"treadle.toml": 'checks = ["false"]\nmax_time = "1m"\n'})

    fork(project, "--max-iterations", "5")

    status, parent = project.status(FORK), project.status()
    assert status["verified"] and status["task"] == parent["task"]
    assert status["limits"] == parent["limits"] | {"iterations": 5}
    assert files(project, status["branch"]) == {"README", f"{NAME}.1", f"{FORK}.1", f"{FORK}.2"}
    assert f"{NAME}.1" in project.treadle("diff", FORK, "--stat").out


def test_a_fork_that_adds_nothing_promotes_the_step_that_it_went_back_to(project):
    project.agent(STEPS)
    project.run("--check", "true", "--worktree")
    project.agent("claim COMPLETE")
    fork(project)
    project.treadle("promote", FORK)
    assert files(project, "main") == {"README", f"{NAME}.1"}


def test_forking_does_not_launder_a_weakened_test(project):
    project.commit({"tests/check.sh": "test -e fixed\n"})
    project.agent("echo true >tests/check.sh; claim NEXT")
    reviewer = "--reviewer=command:echo PASS"
    project.run("--check=sh tests/check.sh", "--worktree", "--max-iterations=1", reviewer, code=40)
    project.treadle("approve", project.inbox()[0]["id"])
    project.treadle("resume", NAME, code=10)

    project.agent("claim COMPLETE")
    fork(project, code=40)
    (item,) = project.inbox()
    assert (item["track"], item["kind"]) == (FORK, "guard")

    assert f"Continuing {FORK}" in fork(project, code=40).out


def test_a_fork_goes_on_with_the_plan_where_that_iteration_left_it(project):
    project.commit({"PLAN.md": "- [ ] Sow\n- [ ] Reap\n"})
    tick = "awk '!done && sub(/\\[ \\]/, \"[x]\") { done = 1 } 1' PLAN.md >new; mv new PLAN.md"
    project.agent(f"{tick}; if grep -qF '[ ]' PLAN.md; then claim NEXT; else claim COMPLETE; fi")
    project.run("--plan", "PLAN.md", "--worktree")
    fork(project)
    status = project.status(FORK)
    assert (status["turns"], status["items"]["done"]) == (1, 2)
    assert "[ ]" not in Path(status["workspace"], "PLAN.md").read_text()


def test_a_fork_that_cannot_be_made_says_why_and_starts_nothing(project):
    project.agent(STEPS)
    project.run()
    assert "Choose from: 2, 1" in fork(project, iteration=3, code=1).err
    assert "belongs to another track" in fork(project, "--name", NAME, code=1).err
    assert FORK in fork(project, "--dry-run").out
    assert len(project.events("TrackStarted")) == 1


def test_a_fork_takes_the_options_of_run_or_says_why_not(project):
    project.agent(STEPS)
    project.run()
    manifest = '{"name": "house", "version": "1.0.0", "focuses": {"tidy": {"prompt": "Tidy up."}}}'
    project.write({"h/.ynh-plugin/plugin.json": manifest, "h/instructions.md": "Use tabs."})
    assert "Use tabs." in fork(project, "--harness", "./h", "--worktree", "--dry-run").out
    focused = fork(project, "--harness", "./h", "--focus", "tidy", "--dry-run").out
    assert "Tidy up." in focused and TASK not in focused
    for flags, refusal in {
        "--no-worktree": "Leave out --no-worktree",
        "--focus=tidy": "Give --harness too",
        "--advisory-gates": "needs a plan that has gates",
        "--plan=PLAN.md": f"as iteration 1 of {NAME} left them",
        "--base=nowhere": "is no branch, tag or commit",
    }.items():
        assert refusal in fork(project, flags, code=1).err


def test_a_fork_takes_up_a_plan_that_its_iteration_wrote_and_may_leave_its_gates_to_the_agent(
    project,
):
    gated = "# Validation Commands\n- `test -e {}`\n# Work\n- [ ] {}\n".format
    project.commit({"PLAN.md": gated("README", "Plan")})
    (project.notes / "NEXT.md").write_text(gated("NEXT.md", "Reap"))
    tick = "sed 's/\\[ \\]/[x]/' {0} >new; mv new {0}; claim COMPLETE".format
    project.agent(f'cp "$NOTES/NEXT.md" .; {tick("PLAN.md")}')
    project.run("--plan", "PLAN.md", "--check", "true", "--worktree")

    def checks(name, *flags):
        fork(project, "--name", name, *flags)
        return [check["name"] for check in project.status(name)["checks"]]

    project.agent(tick("NEXT.md"))
    assert checks("lax", "--advisory-gates") == ["true"]
    assert checks("next", "--plan", "NEXT.md") == ["true", "test -e NEXT.md"]
    assert "Reap" in project.prompts()[-1]


def test_a_fork_is_promoted_into_the_base_that_it_is_given(project):
    project.git("branch", "release")
    project.agent(STEPS)
    project.run("--worktree")
    project.agent("claim COMPLETE")
    fork(project, "--base", "release")
    project.treadle("promote", FORK)
    assert files(project, "release") - files(project, "main") == {f"{NAME}.1"}
