"""What each release stored, as `python -m tools.fixtures` made it, must open for ever."""

import json
import shutil
from pathlib import Path

import pytest

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("fixtures/*/log.db"))

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def statuses(release):
    return {one["name"]: one for one in json.loads((release / "status.json").read_text())}


def assert_says_the_same(now, then):
    """A later release may add fields, and reword those that are only for a person."""
    stable = "name state outcome verified iteration turns tokens workspace branch wake_at host_pid"
    assert {key: now[key] for key in stable.split()} == {key: then[key] for key in stable.split()}


def test_its_log_opens_and_is_sound(project, release):
    project.home.mkdir()
    shutil.copy(release / "log.db", project.home)
    project.treadle("replay", "--verify")
    for name, then in statuses(release).items():
        assert_says_the_same(project.status(name), then)


def test_its_export_replays(project, release):
    now = json.loads(project.treadle("replay", str(release / "export.jsonl"), "--json").out)
    assert_says_the_same(now, statuses(release)["mend-it"])
    assert now["verified"]
