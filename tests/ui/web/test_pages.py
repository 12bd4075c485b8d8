"""What the pages hold, and what their streams send."""

import json
import re
from contextlib import closing

import pytest

from tests.support.project import NAME
from treadle.adapters.replay import window
from treadle.adapters.replay.recording import Recording
from treadle.engine.log.sqlite.log import SqliteLog
from treadle.ui.web.updates import PART, Updates


def test_a_window_has_the_same_steps_as_the_whole_history(project, monkeypatch):
    monkeypatch.setattr(window, "MIN_EVENTS", 10)
    project.agent('echo "$TREADLE_TURN" >work; [ $((TREADLE_TURN % 2)) = 1 ] || claim NEXT')
    project.run("--max-iterations", "3", code=10)
    project.treadle("restart", NAME, code=10)
    with closing(SqliteLog(project.home / "log.db")) as log:
        newest = window.track_at(log, NAME, log.last(f"track/{NAME}").version)
        for version in range(1, newest.version + 1):
            point = window.track_at(log, NAME, version)
            since, steps = window.window_of(log, point)
            whole = list(Recording.of(log, NAME).steps(point.position))
            assert steps == whole[-len(steps) :]
            history = window.history_at(log, newest.track, newest.version, point.position)
            now = history.iteration
            assert (now.run, now.number, now.turn) == (
                whole[-1].run,
                whole[-1].iteration,
                whole[-1].turn,
            )
    assert since > 1 and len(steps) < len(whole) / 2


@pytest.mark.parametrize("path", ["/tracks/absent", "/tracks/absent/events", "/tracks/a?at=x"])
def test_a_page_that_cannot_be_shown_says_why(web, path):
    reply = web.get(path)
    assert reply.status_code in (400, 404)
    assert "no track is named" in reply.text or "whole number" in reply.text


def test_every_address_on_a_page_is_under_the_secret_path(project, web):
    project.agent("claim BLOCKED")
    project.run(code=40)
    track = f"/tracks/{NAME}"
    paths = ("/", "/start", "/start?fleet", "/open", "/x", track, f"{track}?at=1", f"{track}/diff")
    for page in (*map(web.get, paths), web.post("/tracks", max_turns="many")):
        addresses = re.findall(r'(?:href|src|action|data-load)="(/[^"]*)"', page.text)
        assert addresses and all(one.startswith(f"{web.root}/") for one in addresses), page.url


async def test_a_stream_sends_only_what_the_browser_lacks(autojump_clock):
    parts = ["head", "tail"]

    async def head():
        return 7

    async def look():
        return PART.join(parts)

    async def next_of(updates):
        cursor, name, data = (
            line.split(": ")[1] for line in (await anext(updates)).split("\n")[:3]
        )
        return cursor, name, json.loads(data)

    updates = Updates(head, look, "")
    first, *event = await next_of(updates)
    assert event == ["page", ["head", "tail"]]
    parts.insert(1, "news")  # As when a host dies: the log has not moved.
    second, *event = await next_of(updates)
    assert event == ["page", [0, "news", 1]]
    assert await next_of(Updates(head, look, second)) == (second, "same", None)
    assert await next_of(Updates(head, look, first)) == (second, "page", parts)
