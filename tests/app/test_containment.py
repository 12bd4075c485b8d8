import os

import pytest

from tests.support.project import write_script
from treadle.actors.agent import Containment
from treadle.actors.inbox import Action, Settle
from treadle.actors.track.messages import RequestHalt, Restart, Resume
from treadle.actors.track.values import Halt
from treadle.adapters.home import Home
from treadle.adapters.sandbox import SandboxPaths, find_bwrap, vet_sandbox, withhold
from treadle.app.authority import authorise, supervised
from treadle.app.settings import config
from treadle.engine.jobs import spool
from treadle.errors import Refusal, TreadleError


def test_treadles_secrets_are_withheld_and_the_agents_own_are_not():
    ours = (
        *("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"),
        *("GITHUB_APP_PRIVATE_KEY", "GH_APP_KEY_FILE", "APP_PRIVATE_KEY", "SQUAD_LEAD_PRIVATE_KEY"),
        "TREADLE_WEBHOOK_SECRET",
    )
    kept = ("ANTHROPIC_API_KEY", "COPILOT_GITHUB_TOKEN", "GH_HOST", "GITHUB_PATH", "TREADLE_HOME")
    environment = dict.fromkeys((*ours, *kept), "value")
    assert tuple(withhold(environment, ())) == kept
    assert tuple(withhold(environment, ["GH_TOKEN"])) == ("GH_TOKEN", *kept)


@pytest.fixture
def home(tmp_path):
    """With a job whose keeper is gone."""
    home = Home(tmp_path)
    (job := home.spool("fix-1") / "turn-1").mkdir(parents=True)
    (job / spool.FACTS).write_bytes(spool.encode(["taken", "ours", os.getppid()]))
    return home


@pytest.mark.parametrize(
    "command", [Resume(), Restart(), *(Settle("fix.1", action, "me") for action in Action)]
)
def test_an_orphan_with_a_jobs_mark_may_halt_a_track_and_no_more(home, monkeypatch, command):
    monkeypatch.setenv(spool.MARK, "outer ours")
    authorise(home, RequestHalt(Halt.STOP))
    with pytest.raises(Refusal, match="only a person"):
        authorise(home, command)


def test_neither_another_folders_mark_nor_a_dead_keepers_pid_counts(home, monkeypatch):
    monkeypatch.setenv(spool.MARK, "theirs")
    assert not supervised(home)


def test_flags_that_loosen_the_users_settings_are_a_persons(tmp_path, monkeypatch):
    monkeypatch.setattr(config, "user_folder", lambda: tmp_path)
    (tmp_path / "treadle.toml").write_text('sandbox = "bwrap"\nprotect = ["a"]\n')
    assert not config.privileged({"sandbox": "bwrap", "protect": ("b", "a"), "max_turns": 9})
    loose = {"protect": ("a", "!a"), "pass_env": ("GH_TOKEN",), "sandbox": "none"}
    assert config.privileged(loose) == ["--protect", "--pass-env", "--sandbox"]


@pytest.mark.parametrize(
    ("path", "personal", "problem"),
    [("cache", True, "must begin with /"), ("/cache", False, "an agent can write this file")],
)
def test_a_writable_place_is_absolute_and_a_persons_choice(tmp_path, path, personal, problem):
    (file := tmp_path / "treadle.toml").write_text(f'sandbox_write = "{path}"')
    with pytest.raises(TreadleError, match=problem):
        config.read_file(file, personal=personal)


@pytest.mark.parametrize(
    ("wrapper", "problem"),
    [("true", "does not pass on"), ("env </dev/null", "does not pass on"), ("false", "exit 1")],
)
def test_a_wrapper_must_run_its_command_and_pass_on_its_input(home, wrapper, problem):
    with pytest.raises(TreadleError, match=problem):
        vet_sandbox(
            Containment(command=wrapper),
            SandboxPaths(home.path, home),
            home.path,
            {"PATH": os.defpath},
        )


def test_bubblewrap_is_never_taken_from_the_workspace(tmp_path):
    write_script(tmp_path / "bwrap", "")
    with pytest.raises(TreadleError, match="Install bubblewrap"):
        find_bwrap(tmp_path, {"PATH": str(tmp_path)})
