import json

from tests.support.project import NAME, TASK, write_script


def fragment(point, text):
    return f"---\ninject_into: {point}\n---\n{text}\n"


def test_a_dry_run_shows_the_prompt_that_a_real_run_then_sends(project):
    project.commit(
        {
            "plan.md": "- [ ] Add totals\n- [ ] Add tax\n",
            ".treadle/extensions/a.md": fragment("session_start", "Be brief."),
        }
    )
    flags = ("--plan", "plan.md", "--check", 'touch "$NOTES/checked"', "--max-turns", "1")

    shown = project.run(*flags, "--dry-run").out
    assert "\n  agent\n" in shown and "--max-turns 1\n" in shown and "--max-time 12h" in shown
    assert not project.home.exists() and not project.prompts()
    assert not (project.notes / "checked").exists() and not project.git(
        "for-each-ref", "refs/treadle"
    )

    project.run(*flags, code=10)
    assert shown.endswith(f"first checks would be added)\n{project.prompts()[0]}")


def test_a_dry_run_shows_the_command_line_of_the_agents_dialect(project):
    write_script(project.bin / "claude", 'touch "$NOTES/ran"')
    shown = project.treadle("run", TASK, "--model", "big", "--dry-run").out
    assert "\n  claude --print " in shown and "--model=big" in shown
    assert not (project.notes / "ran").exists()


def test_a_dry_run_shows_a_shell_only_where_one_is_run(project):
    write_script(project.root / "own-agent", "true")
    project.commit({})
    for command, argv in (
        ("./own-agent", "./own-agent"),
        ("agent | cat", "/bin/sh -c 'agent | cat'"),
    ):
        flags = "--worktree", "--agent-command", command, "--dry-run"
        assert f"\n  {argv}\n" in project.treadle("run", TASK, *flags).out


def test_a_dry_run_says_when_the_real_one_would_go_on_with_a_track(project):
    project.agent("echo Which database?; claim BLOCKED")
    project.run(code=40)
    assert f"refers to the track {NAME}" in project.run("--dry-run").err
    assert "is busy" in project.run("--dry-run", task="Another task").err


def test_fragments_are_recorded_at_the_start_and_added_at_their_points(project):
    squad = project.user / ".squad/extensions/coordinator"
    squad.mkdir(parents=True)
    (squad / "a.md").write_text("---\nextends: squad\n---\nAsk the tides.")
    (squad / "b.md").write_text("---\nextends: squad\n---\nReplaced.")
    project.write({"b.md": fragment("correction", "Think again.")})
    project.treadle("extensions", "install", "b.md", "--project")
    project.write({".treadle/extensions/c.md": "No front matter."})

    listed = json.loads(project.treadle("extensions", "list", "--json").out)
    assert [(one["name"], one["state"], one["scope"]) for one in listed] == [
        ("a", "used", "user"),
        ("b", "used", "project"),
        ("b", "replaced", "user"),
        ("c", "skipped", "project"),
    ]

    project.agent('rm -rf .treadle; [ "$TREADLE_TURN" = 1 ] || touch fixed; claim COMPLETE')
    assert "c.md: it does not begin" in project.run("--check", "test -e fixed").err
    first, second = project.prompts()
    assert "Ask the tides." in first and "Think again." not in first and "Replaced." not in first
    assert "Think again." in second


def test_the_doctor_fails_until_what_init_wrote_can_run(project):
    write_script(project.bin / "codex", "echo codex 4.5")
    project.write({"pom.xml": "", "mvnw": "#!/bin/sh\n"})
    assert "./mvnw -B test" in project.treadle("init").out
    assert "chmod +x ./mvnw" in project.treadle("doctor", code=1).out

    (project.root / "mvnw").chmod(0o755)
    findings = json.loads(project.treadle("doctor", "--json").out)
    version = {"subject": "codex", "state": "ok", "message": f"codex 4.5 ({project.bin}/codex)"}
    assert version in findings


def test_a_shell_is_offered_track_names_inbox_ids_and_agents(project):
    def offered(typed):
        asking = {
            "_TREADLE_COMPLETE": "bash_complete",
            "COMP_WORDS": typed,
            "COMP_CWORD": str(typed.count(" ")),
        }
        return [line.removeprefix("plain,") for line in project.treadle(env=asking).out.split()]

    project.agent("echo Which database?; claim BLOCKED")
    project.run(code=40)
    assert offered("treadle log me") == [NAME]
    assert offered("treadle answer ") == [f"{NAME}.1"]
    assert offered("treadle run --agent cl") == ["claude"]
