import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest


@pytest.fixture
def newcomer(tmp_path):
    """The environment of a person with no git identity, and only git and sh on PATH."""
    for name in ("home", "tmp", "bin"):
        (tmp_path / name).mkdir()
    for program in ("git", "sh"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    return {
        "HOME": str(tmp_path / "home"),
        "TMPDIR": str(tmp_path / "tmp"),
        "PATH": str(tmp_path / "bin"),
    }


def start_demo(environment, *story):
    return subprocess.Popen(
        [sys.executable, "-m", "treadle", "demo", *story],
        env=environment,
        cwd=environment["HOME"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        start_new_session=True,
    )


def left_behind(environment):
    processes = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError, SystemError):
            if process.environ().get("TMPDIR") == environment["TMPDIR"]:  # A daemon keeps it.
                processes.append(process.cmdline())
    return [*processes, *os.listdir(environment["TMPDIR"])]  # noqa: PTH208


def test_the_demo_catches_a_faked_pass_replaces_a_host_and_leaves_nothing(newcomer, tmp_path):
    with start_demo(newcomer) as demo:
        output = demo.stdout.read()

    assert demo.returncode == 0, output
    story = ["a script, not a model", "rejected", "kill -9", "took over from host"]
    story += ["Complete and verified", "Flagged", "each arrived once"]
    places = [output.replace("\n# ", " ").find(words) for words in story]
    assert -1 not in places and places == sorted(places), output
    first, second = (line for line in output.splitlines() if line.startswith("$ treadle run"))
    assert first == second
    assert not left_behind(newcomer)
    assert not list((tmp_path / "home").iterdir())


def test_the_demo_ignores_the_settings_and_state_of_its_user(newcomer, tmp_path):
    home = tmp_path / "home"
    for folder in (".", ".config/treadle", "Library/Application Support/treadle", "xdg/treadle"):
        (home / folder).mkdir(parents=True, exist_ok=True)
        (home / folder / "treadle.toml").write_text("max_turns = 1\n")
    (home / ".gitconfig").write_text("[commit]\ngpgSign = true\n[gpg]\nprogram = false\n")
    own = {"XDG_CONFIG_HOME": "xdg", "TREADLE_HOME": "state", "GIT_DIR": "elsewhere"}

    with start_demo(newcomer | {name: str(home / leaf) for name, leaf in own.items()}) as demo:
        output = demo.stdout.read()

    assert demo.returncode == 0, output
    assert not (home / "state").exists()


@pytest.mark.parametrize(
    ("moment", "number"),
    [
        ("$ treadle run", signal.SIGINT),
        ("Claim rejected", signal.SIGINT),
        ("Now a crash", signal.SIGINT),
        ("Claim rejected", signal.SIGHUP),
    ],
)
def test_an_interrupted_demo_leaves_nothing(newcomer, moment, number):
    with start_demo(newcomer) as demo:
        assert any(moment in line for line in demo.stdout)
        os.killpg(demo.pid, number)
        demo.wait()
        assert not left_behind(newcomer)
        assert "Traceback" not in demo.stdout.read()

    assert demo.returncode != 0


def test_the_repair_demo_turns_a_branch_green_whatever_its_user_has_set(newcomer):
    own = {"TREADLE_APP_ID": "7", "GH_REPO": "other/thing", "GH_ENTERPRISE_TOKEN": "their-own"}
    with start_demo(newcomer | own, "repair") as demo:
        output = demo.stdout.read()

    assert demo.returncode == 0, output
    story = ["a stand-in", "should cost 60", "$ treadle repair enable", "should cost 54, not 50"]
    story += ["CI passed", "$ treadle repair status", "2 red commits, one prompt each"]
    places = [output.index(words) for words in story]
    assert places == sorted(places)
    assert not left_behind(newcomer)


def test_an_interrupted_repair_demo_leaves_no_daemon(newcomer):
    with start_demo(newcomer, "repair") as demo:
        assert any("Nobody is connected" in line for line in demo.stdout)
        os.killpg(demo.pid, signal.SIGINT)
        demo.wait()
        assert not left_behind(newcomer)
        assert "Traceback" not in demo.stdout.read()
