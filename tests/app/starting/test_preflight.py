"""Bad input is named before any prompt is sent, with what to do."""

import shutil

import pytest

from tests.support.project import NAME
from treadle.app.starting.preflight import read_task, vet_command
from treadle.errors import TreadleError

AGENT = ("--agent-command", "agent")


def refusal(project, *arguments, code=1, **options):
    refused = project.treadle("run", *arguments, code=code, **options)
    assert not project.prompts() and not project.events("TrackStarted")
    return refused.err


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["Mend it"], 1, "no agent was found on PATH. Install"),
        (["Mend it", "--agent", "codex"], 1, '"codex" was not found on PATH. Install it'),
        (["Mend it", "--agent", "clod"], 1, 'unknown agent "clod". Choose claude'),
        (["Mend it", "--agent-command", "absent -p"], 1, '"absent" was not found'),
        (["Mend it", "--agent", "claude", *AGENT], 1, "Choose one"),
        ([" \n", *AGENT], 1, "the task is empty"),
        (["README", *AGENT], 1, "write @README"),
        (["@absent.md", *AGENT], 1, "absent.md: No such file"),
        (["Mend it", *AGENT, "--check", "absent -q"], 1, '"absent" was not found'),
        (["Mend it", *AGENT, "--loop", "converge"], 1, "Give one with --check"),
        (["Mend it", *AGENT, "--name", "../up"], 1, "cannot name a track"),
        (["Mend it", *AGENT, "--max-tokens", "5"], 1, "cannot honour --max-tokens"),
        (["Mend it", *AGENT, "--max-turn", "5"], 2, "--max-turns"),
        (["Mend it", *AGENT, "--max-turns", "0"], 2, "1 or more"),
        (["Mend it", *AGENT, "--max-time", "soon"], 2, "Write one like 90s"),
    ],
)
def test_a_bad_argument_is_named(project, arguments, code, said):
    assert said in refusal(project, *arguments, code=code)


def test_a_folder_needs_a_repository_and_that_a_commit(project):
    shutil.rmtree(project.root / ".git")
    assert "git init" in refusal(project, "Mend it", *AGENT)
    project.git("init", "--quiet")
    assert "no commit yet" in refusal(project, "Mend it", *AGENT)


def test_an_unknown_setting_is_named_with_the_nearest_known_one(project):
    project.write({"treadle.toml": "max_iteration = 3\n"})
    said = 'treadle.toml: unknown key "max_iteration". Did you mean "max_iterations"?'
    assert said in refusal(project, "Mend it", *AGENT)


def test_auto_commit_refuses_a_dirty_start(project):
    project.write({"draft": ""})
    assert "Commit or stash" in refusal(project, "Mend it", *AGENT, "--auto-commit")


def test_a_workspace_stays_busy_while_its_track_is_unfinished_even_with_no_host(project):
    project.commit({"part/file": ""})
    project.agent("gate busy")
    host = project.start_run()
    project.reached("busy")
    assert f"treadle stop {NAME} --now" in project.run(task="Other", code=1).err
    host.kill()
    assert "is busy" in project.run(task="Other", folder="part", code=1).err
    assert "belongs to another task" in project.run("--name", NAME, task="Other", code=1).err
    assert len(project.prompts()) == 1


def test_with_no_agent_given_the_one_on_path_is_used(project):
    project.agent("exit", name="codex")
    project.start("run", "Mend it")
    project.recorded("TrackStarted")
    assert project.status()["agent"] == "codex"


@pytest.mark.parametrize(
    ("command", "said"),
    [("CI=1 absent", "was not found"), ("./README", "chmod"), ("echo 'open", "not valid sh")],
)
def test_a_command_that_cannot_run_is_named(project, command, said):
    with pytest.raises(TreadleError, match=said):
        vet_command("the check", command, project.root, project.environment)


@pytest.mark.parametrize(
    "command", ["cd sub && absent", "! false", "PATH=bin own", "(true)", "f() { :; }; f", "A=1"]
)
def test_shell_syntax_is_not_taken_for_a_missing_program(project, command):
    assert vet_command("the check", command, project.root, project.environment) is None


def test_a_task_file_reads_the_same_however_it_was_saved(tmp_path):
    (tmp_path / "my task.md").write_bytes(b"\xef\xbb\xbf\r\n# Title\r\n\r\nMend it\r\n")
    assert read_task("@my task.md", tmp_path) == "# Title\n\nMend it"


def test_words_after_a_file_reference_are_a_task_of_their_own(tmp_path):
    assert read_task("@TODO.md take one entry", tmp_path) == "@TODO.md take one entry"


@pytest.mark.parametrize("typed", ["@", "@~no-such-user/task.md", "@loop", "@" + "x" * 5000])
def test_a_reference_to_no_readable_file_is_refused(tmp_path, typed):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(TreadleError, match="cannot read"):
        read_task(typed, tmp_path)
