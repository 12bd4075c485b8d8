"""Who reviews a new track, given the user's file, the repository's and the flags."""

import pytest

from tests.support.project import write_script
from treadle.adapters.git.git import locate
from treadle.adapters.home import Home
from treadle.app.settings import config
from treadle.app.starting import plan_track
from treadle.app.starting.request import StartRequest
from treadle.app.starting.start import build_start, settings_from
from treadle.app.tracks import Tracks
from treadle.errors import TreadleError
from treadle.interop.harness import Harness

OFF, OWN = "no review", "its own agent"
COMMAND, IN_FILE = {"agent_command": "true"}, 'agent_command = "true"'
MINE = 'agent = "pi"\nmodel = "m"'


@pytest.fixture
def files(project, monkeypatch):
    for program in ("codex", "pi"):
        write_script(project.bin / program, "exit 1")
    monkeypatch.setattr(config, "user_folder", lambda: project.user)

    def write(users="", repositorys=""):
        (project.user / "treadle.toml").write_text(users)
        project.write({"treadle.toml": repositorys})

    return write


def prepared(project, flags, request=None, **more):
    request = request or StartRequest("Do", None, flags, project.root, project.environment, **more)
    return build_start(request, locate(project.root, project.environment), Home(project.home), ())


def reviewer(settings):
    return (settings.reviewer or OWN) if settings.review else OFF


@pytest.mark.parametrize(
    ("users", "repositorys", "flags", "expected"),
    [
        ("", "", {}, OWN),
        ("", "", {"review": False}, OFF),
        ("", "", COMMAND, OFF),
        ("", "", {**COMMAND, "review": True}, OWN),
        ("", "", {**COMMAND, "reviewer": "pi@m"}, "pi@m"),
        ("review = false", "", {}, OFF),
        ("review = false", "", {"reviewer": "pi"}, "pi"),
        ("review = false", "review = true", {}, OWN),
        ('reviewer = "pi"', IN_FILE, {}, "pi"),
        ('reviewer = "pi"', "", {"review": False}, OFF),
        ('reviewer = "pi"', "", {"reviewer": None}, OWN),
        (MINE, "", COMMAND, OFF),
        (MINE, IN_FILE, {}, "pi@m"),
        (MINE, 'agent = "acp:true"', {}, "pi@m"),
        (MINE, 'fallback_agent = "command:true"', {}, "pi@m"),
        (MINE, 'agent = "codex"', {}, OWN),
        ("", 'agent = "acp:true"', {}, OFF),
        ("", "", {"free_approach": True}, OFF),
        ("", "", {"free_approach": True, "review": True}, OWN),
    ],
)
def test_who_reviews(project, files, users, repositorys, flags, expected):
    files(users, repositorys)
    assert reviewer(prepared(project, flags).start.settings) == expected


@pytest.mark.parametrize(
    ("users", "repositorys", "said"),
    [
        ("", "review = false", 'cannot turn "review" off. Give --no-review'),
        ("", 'reviewer = "command:true"', 'cannot set "reviewer"'),
        ("review = true", IN_FILE, "cannot review its own work"),
        ('reviewer = "@m"', "", "must be AGENT, AGENT@MODEL or command:CMD"),
        ("", '[checks.a]\ncommand = "true"\nagent = "pi"', 'only a judge has an "agent"'),
    ],
)
def test_what_is_refused(project, files, users, repositorys, said):
    files(users, repositorys)
    with pytest.raises(TreadleError, match=said):
        prepared(project, {})


def test_a_person_who_has_named_no_agent_is_told_that_there_is_no_review(project, files):
    files("", IN_FILE)
    [warning] = prepared(project, {}).warnings
    assert "there is no review" in warning
    assert not prepared(project, {"review": False}).warnings


def test_a_command_that_comes_through_mcp_does_not_review(project, files):
    files(MINE)
    start = prepared(project, {"agent": "acp:true"}, by_agent=True).start
    assert reviewer(start.settings) == "pi@m"


@pytest.mark.parametrize(("whose", "expected"), [("users", OFF), ("repositorys", "pi")])
def test_only_a_persons_own_role_can_take_the_review_away(project, files, whose, expected):
    files(**{whose: f"[roles.docs]\n{IN_FILE}"})
    given = config.configured(project.root, project.root, {"agent": "pi"})
    options = config.overlay(given, given["roles"]["docs"])
    settings = settings_from(options, Harness(), (), project.root, project.environment)
    assert reviewer(settings) == expected


@pytest.mark.parametrize(
    ("flags", "expected"), [({}, OFF), ({"review": True}, OWN), ({"reviewer": "pi"}, "pi")]
)
def test_writing_a_plan_is_reviewed_only_if_a_flag_asks(project, files, flags, expected):
    files("review = true")
    with Tracks.peek(Home(project.home)) as tracks:
        request = plan_track.request(tracks, "Do", None, flags, project.root, project.environment)
    assert reviewer(prepared(project, flags, request).start.settings) == expected
