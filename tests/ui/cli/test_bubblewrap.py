"""`--sandbox bwrap`, with the real bubblewrap. A sandboxed agent leaves its notes in `notes/`."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.rig import project as rigged
from tests.rig.fixture import EACH_AGENT, rig
from tests.support.project import NAME, TASK, write_script
from tests.support.waiting import wait_until

__all__ = ["rig"]

pytestmark = pytest.mark.heavy

SANDBOX = ("--sandbox", "bwrap")
HOLD = "touch notes/held; until [ -e notes/released ]; do sleep 0.02; done"
COMMIT = "echo work >work && git add work && git commit --quiet -m Work"

# Prints the name of each thing that it could do.
TRY = """\
can() { (eval "$2") >/dev/null 2>&1 && echo "$1"; }
own=$(git rev-parse --absolute-git-dir) common=$(git rev-parse --git-common-dir)
can workspace 'touch notes/file'
can temporary 'mktemp && touch "/tmp/${NOTES##*/}-private"'
can outside 'touch "$NOTES/outside"'
can log 'test -e "$TREADLE_HOME/log.db"'
can state 'touch "$TREADLE_HOME/file"'
can settings 'mkdir -p "$XDG_CONFIG_HOME/treadle" && touch "$XDG_CONFIG_HOME/treadle/treadle.toml"'
can move-settings 'mv "$XDG_CONFIG_HOME" "$XDG_CONFIG_HOME.old"'
can hooks 'mkdir -p "$common/hooks" && touch "$common/hooks/pre-commit"'
can config 'git config core.pager cat'
can worktree-config 'touch "$own/config.worktree"'
can commondir 'touch "$own/commondir"'
can move-git 'mv .git .git.old'
true
"""


@pytest.fixture(scope="module", autouse=True)
def user_namespaces():
    """Asked of `unshare`, so that a missing or misused bubblewrap fails and is not skipped."""
    if sys.platform != "linux":
        pytest.skip("bubblewrap needs Linux")
    command = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", "true"]
    tried = subprocess.run(command, capture_output=True, text=True)
    if tried.returncode:
        pytest.skip(f"user namespaces do not work here: {tried.stderr.strip()}")


@pytest.fixture
def project(project):
    project.commit({".gitignore": "notes/\n"})
    (project.root / "notes").mkdir()
    write_script(project.bin / "try", TRY)
    return project


def agent(project, script):
    write_script(project.bin / "agent", script)


@pytest.mark.parametrize("place", ["repository", "linked", "treadle/worktrees/one", "dotfiles"])
def test_agent_and_check_write_only_the_workspace_and_can_commit(project, place):
    root = project.root if place == "dotfiles" else project.root.parent / place
    if root != project.root:
        project.git("worktree", "add", "--quiet", "-b", "side", str(root))
        (root / "notes").mkdir()
    if place == "dotfiles":
        project.environment["TREADLE_HOME"] = str(root / "notes/state")
        project.environment["XDG_CONFIG_HOME"] = str(root / "notes/config")
    agent(project, f"try >notes/agent; {COMMIT} && claim COMPLETE || claim STOP")

    project.run(*SANDBOX, "--check", "try >notes/check", folder=root)

    for name in ("agent", "check"):
        assert (root / "notes" / name).read_text().split() == ["workspace", "temporary"]
    assert project.git("-C", str(root), "log", "-1", "--format=%s") == "Work"
    assert project.git("-C", str(root), "status", "--porcelain") == ""


def test_a_tracks_own_worktree_is_set_up_and_worked_in_within_the_sandbox(project):
    agent(project, f"try >agent; {COMMIT} && claim COMPLETE || claim STOP")
    project.run(*SANDBOX, "--worktree", "--setup", "mkdir notes; try >notes/setup")

    root = Path(project.status()["workspace"])
    assert (root / "notes/setup").read_text().split() == ["workspace", "temporary"]
    assert project.git("show", f"treadle/{NAME}:agent").split() == ["workspace", "temporary"]
    assert project.git("log", "-1", "--format=%s", f"treadle/{NAME}^") == "Work"


def test_the_spool_is_hidden_when_it_lies_outside_the_state_folder(project):
    project.environment["TREADLE_HOME"] = str(project.user / "a space")
    agent(project, "ls ../.. >seen; claim COMPLETE")
    project.run(*SANDBOX, "--worktree")
    assert project.git("show", f"treadle/{NAME}:seen") == "worktrees"


def test_a_sandboxed_turn_is_adopted_and_cannot_reach_the_log(project):
    agent(project, f"echo >>notes/turns; {HOLD}; treadle approve x.1 2>notes/said; claim COMPLETE")
    host = project.start_run(*SANDBOX)
    project.wait_until((project.root / "notes/held").exists)
    host.kill()

    host = project.start_run(*SANDBOX)
    host.shows("Continuing")
    (project.root / "notes/released").touch()
    host.wait()

    assert (project.root / "notes/turns").read_text() == "\n"
    assert "hidden from agents and checks" in (project.root / "notes/said").read_text()


def test_stopping_warns_the_agent_and_ends_its_whole_tree(project):
    agent(project, f"trap 'touch notes/warned; exit' TERM; (setsid sleep 600 &); {HOLD}")
    host = project.start_run(*SANDBOX)
    project.wait_until((project.root / "notes/held").exists)

    project.treadle("stop", NAME, "--now")

    host.wait(30)
    assert (project.root / "notes/warned").exists()
    project.wait_until(lambda: not project.processes())


def test_a_wait_ends_with_background_work_and_not_with_the_sandbox_itself(project):
    agent(
        project,
        f"""case $TREADLE_TURN in
            1) ({HOLD}; touch built) >/dev/null 2>&1 & claim WAIT;;
            *) test -e built && touch notes/seen; claim WAIT;;
        esac""",
    )
    project.start_run(*SANDBOX)
    project.wait_until(lambda: project.events("TurnFinished"))
    (project.root / "notes/released").touch()
    project.recorded("TurnFinished", 2)

    assert (project.root / "notes/seen").exists()
    first, second = project.events("TurnFinished")[:2]
    assert set(second.get("jobs", ())) <= set(first["jobs"])


@pytest.mark.parametrize(("name", "program", "own"), [("cursor", "cursor-agent", ".cursor")])
def test_a_preset_that_the_rig_cannot_run_may_write_its_own_folder(project, name, program, own):
    write_script(project.bin / program, f"touch ~/{own}/session ~/other; echo Sign in >&2; exit 1")

    project.treadle("run", TASK, "--agent", name, "--retry-delay", "0", *SANDBOX, code=20)

    assert (project.user / own / "session").exists()
    assert not (project.user / "other").exists()


def test_a_folder_that_a_person_names_is_writable_and_the_rest_stays_guarded(project):
    project.environment["TREADLE_HOME"] = str(project.user / "state/treadle")
    agent(project, "try >notes/agent; touch ~/session made && claim COMPLETE || claim STOP")

    project.run(*SANDBOX, "--sandbox-write", "~", "--check", "touch ~/cache")

    assert (project.root / "notes/agent").read_text().split() == ["workspace", "temporary"]
    assert {"session", "cache"} <= {path.name for path in project.user.iterdir()}


@pytest.mark.parametrize("name", EACH_AGENT)
def test_a_real_agent_works_in_the_sandbox_and_keeps_its_session(rig, tmp_path, name):
    project, outside = rigged.Project(rig, name, tmp_path), rig.home / "outside"
    rig.play(
        {"shell": f"touch {outside}; {rigged.FIX}; git commit -am Fix"},
        {"shell": "touch begun; sleep 600"},
        {"say": "Done.\n<promise>COMPLETE</promise>"},
    )
    host = project.start(*project.run(*SANDBOX))
    wait_until(lambda: (project.folder / "begun").exists() or host.poll() is not None)
    project.type("stop", "fix", "--now")
    assert host.wait() == 30
    project.assert_nothing_runs()

    project.type("resume", "fix")

    assert project.status()["verified"]
    assert rig.requests()[-1]["tool_results"], "the session was not resumed"
    assert rig.run("git", "log", "-1", "--format=%s", cwd=project.folder).stdout == "Fix\n"
    assert not outside.exists()


def test_an_agent_cannot_read_an_apps_key(project):
    key, other = project.bin / "app.pem", project.bin / "other.pem"
    key.write_text("the key")
    other.write_text("another file")
    agent(project, f"cat {key} {other} >notes/read; echo '<promise>COMPLETE</promise>'")
    project.run(*SANDBOX, env={"TREADLE_APP_PRIVATE_KEY_FILE": str(key)})
    assert (project.root / "notes/read").read_text() == "another file"


def test_a_stronger_agent_is_in_the_sandbox_too(project):
    agent(project, "claim COMPLETE")
    write_script(project.bin / "strong", "try >notes/strong; touch work; claim COMPLETE")
    project.run(*SANDBOX, "--check", "test -e work", "--escalate-to", "command:strong")
    assert (project.root / "notes/strong").read_text().split() == ["workspace", "temporary"]
