"""What agents and checks are kept from, with no sandbox and within a wrapper of the user's."""

import json

from tests.support.project import NAME, write_script

TOKEN = "opaque-value-of-a-token"
CHECKS = '[checks.tidy]\njudge = "Is it tidy?"\n[checks.it]\ncommand = "it"\n'
WRAPPER = 'echo "$TREADLE_WORKSPACE" >>"$NOTES/wrapped"; WRAPPED=yes exec "$@"'


def test_a_token_reaches_agents_judges_and_checks_only_by_name_and_is_redacted(project):
    report = 'echo "${GH_TOKEN-none} ${GITHUB_TOKEN-none}" >>"$NOTES/seen"'
    project.commit({"treadle.toml": CHECKS})
    write_script(project.bin / "it", report)
    project.agent(
        f'{report}; [ "$TREADLE_JUDGE" ] && echo "<verdict>PASS</verdict>" && exit\n'
        f"echo found {TOKEN}; touch made; claim COMPLETE"
    )
    project.run("--pass-env", "GITHUB_TOKEN", env={"GH_TOKEN": TOKEN, "GITHUB_TOKEN": "passed"})

    seen = (project.notes / "seen").read_text().splitlines()
    assert (set(seen), len(seen) >= 3) == ({"none passed"}, True)
    log = json.dumps(project.log())
    assert "found [redacted]" in log
    assert TOKEN not in log


def test_an_agent_cannot_grant_itself_anything_even_without_its_mark(project):
    project.agent(f"""
        [ -e asked ] || {{ touch asked; echo Which one?; claim BLOCKED; exit; }}
        unset TREADLE_JOB
        treadle status --json >"$NOTES/status"
        {{ treadle approve {NAME}.1; treadle resume; treadle restart {NAME}; }} 2>"$NOTES/refusals"
        claim COMPLETE""")
    project.run(code=40)
    project.treadle("answer", f"{NAME}.1", "The first.")
    project.run()

    assert (project.notes / "refusals").read_text().count("only a person may") == 3
    assert json.loads((project.notes / "status").read_text())[0]["state"] == "running"


def test_an_agent_may_start_a_track_with_a_persons_setting_only_in_another_state_folder(project):
    other = project.notes / "other"
    project.git("clone", "--quiet", ".", str(other))
    inner = f"cd {other}; treadle run Inner --agent-command 'claim COMPLETE' --pass-env GH_TOKEN"
    project.agent(f"""
        {inner} 2>"$NOTES/refusal"
        treadle run Other --agent-command 'claim COMPLETE' --no-pr || exit 1
        export TREADLE_HOME="$NOTES/home"
        {inner} >/dev/null && treadle restart inner >/dev/null && claim COMPLETE || claim STOP""")
    project.run()
    assert "only a person may start a track with --pass-env" in (
        (project.notes / "refusal").read_text()
    )


def test_a_wrapper_given_on_resume_reaches_a_host_that_lives(project):
    write_script(project.bin / "wrapper", WRAPPER)
    project.agent("""
        echo "${WRAPPED-no}" >>"$NOTES/turns"; echo $$ >>work
        [ "$TREADLE_TURN" = 1 ] && { gate busy; claim NEXT; } || claim COMPLETE""")
    host = project.start_run("--check", 'echo "${WRAPPED-no}" >"$NOTES/check"')
    project.reached("busy")

    refused = project.treadle("resume", NAME, "--sandbox-command", "no-such-wrapper", code=1)
    assert "the sandbox `no-such-wrapper` cannot start" in refused.err
    project.treadle("resume", NAME, "--sandbox-command", "wrapper")
    project.open("busy")
    host.wait()

    assert (project.notes / "turns").read_text().split() == ["no", "yes"]
    assert (project.notes / "check").read_text() == "yes\n"
    assert set((project.notes / "wrapped").read_text().splitlines()) == {str(project.root)}


def test_a_sandbox_that_cannot_start_is_an_error_before_any_prompt(project):
    write_script(project.bin / "bwrap", "echo 'No permission to create a namespace' >&2; exit 1")
    refused = project.run("--sandbox", "bwrap", code=1)
    assert "the sandbox bwrap cannot start: No permission to create a namespace" in refused.err
    assert (project.prompts(), project.events("TrackStarted")) == ([], [])
