"""What each page shows, read from the log. These block, and know nothing of HTTP."""

import os
from typing import NamedTuple

from treadle.actors.track.state import Working
from treadle.adapters.git.git import GitError
from treadle.adapters.pages.chapters import (
    ACTS,
    MAX_ATTEMPTS,
    MAX_FILES,
    MAX_PAGE_DIFF_LINES,
    abridged,
    chapters_of,
    latest,
    patch_of,
)
from treadle.adapters.replay.recording import Recording
from treadle.adapters.replay.window import MAX_VERSIONS, TrackAtVersion, track_at, window_of
from treadle.app.diffs import diff_of, diff_to
from treadle.app.fleets import failures
from treadle.app.history.exports import MAX_PATCHES, redactor
from treadle.app.repairs import RepairTerms
from treadle.app.tracks import Tracks
from treadle.app.watches.commands import Watches
from treadle.errors import TreadleError
from treadle.views.attempts import attempts_of
from treadle.views.status import Status, by_fleet, status_of
from treadle.views.timeline import TimelineStep, timeline_of
from treadle.views.watches import CATEGORIES, inbox_of

RECENT = 20  # Ended tracks, and ended fleets, that the overview shows unasked.
LATEST_ACTS = 40  # Of the turn in flight.
EARLIER = 200  # Versions that "Show earlier steps" adds: a dozen turns or so.


class PageData(NamedTuple):
    template: str
    context: dict[str, object]
    follow: str | None = None
    """The address of its updates. A page about the past has none."""


def overview(tracks: Tracks, *, everything: bool) -> PageData:
    statuses, unreadable = tracks.all()
    watching = Watches(tracks)
    watches, unreadable_watches = watching.all()
    inbox = [item for status in statuses for item in status.inbox]
    inbox += [item for watch in watches for item in inbox_of(watch)]
    failed, unreadable_fleets = failures.gather(tracks)
    inbox += failed
    groups = by_fleet(statuses)
    alone = recent([[status] for status in groups.pop(None)], everything=everything)
    fleets = recent(list(groups.values()), everything=everything)
    context = {
        "inbox": sorted(inbox, key=lambda one: one.track or ""),  # A new ranking moves no form.
        "tracks": [status for [status] in alone],
        "fleets": {rivals[0].fleet: rivals for rivals in fleets},
        "left_out": len(statuses) - sum(map(len, alone + fleets)),
        "watches": [watching.status(watch) for watch in watches],
        "categories": CATEGORIES,
        "names": {status.name for status in statuses},
        "unreadable": unreadable + unreadable_watches + unreadable_fleets,
    }
    return PageData("live/overview.html", context, "/events" + "?all" * everything)


def recent(groups: list[list[Status]], *, everything: bool) -> list[list[Status]]:
    """All that are unfinished and then some that have ended, each with the newest first."""
    going: list[list[Status]] = []
    ended: list[list[Status]] = []
    for group in reversed(groups):
        (ended if all(one.state == "ended" for one in group) else going).append(group)
    return going + (ended if everything else ended[:RECENT])


def track(tracks: Tracks, name: str, at: int | None = None, since: int | None = None) -> PageData:
    """As it is, or as it was at a version. Following it keeps the steps that it began with."""
    replica = tracks.replica(name)
    if at is None:
        point = TrackAtVersion(replica.state, replica.version, tracks.log.head())
    else:
        point = track_at(tracks.log, name, min(at, replica.version))
    window = window_of(tracks.log, point, since)
    steps, _ = latest(abridged(window.steps))
    context = {
        "status": tracks.status(point.track) if at is None else status_of(point.track),
        "point": point,
        "newest": replica.version,
        "activity": activity(window.steps) if isinstance(point.track.phase, Working) else None,
        "chapters": chapters_of(timeline_of(name, steps).iterations, {}),
        "earlier": earlier(point, window.since, at),
        "terms": RepairTerms(),
    }
    follow = f"/tracks/{name}/events?since={window.since}"
    return PageData("live/track.html", context, follow if at is None else None)


def activity(steps: list[TimelineStep]) -> list[TimelineStep]:
    began = max((index for index, step in enumerate(steps) if step.kind == "turn"), default=0)
    return [step for step in steps[began:] if step.kind in ACTS][-LATEST_ACTS:]


def earlier(point: TrackAtVersion, since: int, at: int | None) -> dict[str, int]:
    """The query for more steps: a longer window while there is room, and then an earlier one."""
    if since == 1:
        return {}
    if point.version - since + EARLIER > MAX_VERSIONS:
        return {"at": since - 1}
    return {"since": max(since - EARLIER, 1)} | ({"at": at} if at else {})


def diff(tracks: Tracks, name: str, at: int | None) -> PageData:
    state = tracks.local(name, "see its changes")
    whole = diff_of(state, os.environ) if at is None else diff_at(tracks, name, at)
    kept = whole[: whole.rfind("\n", 0, MAX_PATCHES) + 1]
    remark = "" if kept == whole else f"It is too long. For the rest: treadle diff {name}"
    redact = redactor(tracks.home, state.assignment, os.environ)
    patch = patch_of(redact(kept) + remark, MAX_PAGE_DIFF_LINES, MAX_FILES)
    return PageData("live/detail.html", {"name": name, "patch": patch})


def diff_at(tracks: Tracks, name: str, version: int) -> str:
    then = track_at(tracks.log, name, min(version, tracks.replica(name).version)).track
    try:
        return diff_to(then.work.tree, then, os.environ)
    except GitError as error:  # No ref keeps a tree that was never accepted.
        raise TreadleError("The repository no longer has the files of this step.") from error


def repairs(tracks: Tracks, name: str, at: int | None) -> PageData:
    replica = tracks.replica(name)
    following = tracks.log.at(replica.stream, min(at or replica.version, replica.version) + 1)
    events = Recording.of(tracks.log, name).events(following.position - 1 if following else None)
    attempts = attempts_of(events)[-MAX_ATTEMPTS:]
    return PageData("live/detail.html", {"name": name, "attempts": attempts})
