"""What each page shows, from the commands that read. These block, and know nothing of HTTP."""

import os
from typing import NamedTuple

from treadle.actors.track.state import Working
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
from treadle.adapters.replay.window import MAX_VERSIONS, TrackAtVersion, track_at, window_of
from treadle.app.commands import finishing, inbox
from treadle.app.commands.command import UNLIMITED, Caller
from treadle.app.commands.repairs import ListRepairsRequest, list_repairs
from treadle.app.commands.tracks import ListTracksRequest, list_tracks
from treadle.app.commands.watches import ListWatchesRequest, list_watches
from treadle.app.history.exports import MAX_PATCHES, redactor
from treadle.app.repair_policy import RepairTerms
from treadle.app.tracks import Tracks
from treadle.views.status import Status, by_fleet, status_of
from treadle.views.timeline import TimelineStep, timeline_of
from treadle.views.watches import CATEGORIES

RECENT = 20  # Ended tracks, and ended fleets, that the overview shows unasked.
LATEST_ACTS = 40  # Of the turn in flight.
EARLIER = 200  # Versions that "Show earlier steps" adds: a dozen turns or so.


class PageData(NamedTuple):
    template: str
    context: dict[str, object]
    follow: str | None = None
    """The address of its updates. A page about the past has none."""


def overview(caller: Caller, *, everything: bool) -> PageData:
    listed = list_tracks(caller, ListTracksRequest(limit=UNLIMITED))
    statuses = listed.tracks
    items, unreadable = inbox.gather(caller.tracks, statuses)  # `list_inbox` would list them again.
    groups = by_fleet(statuses)
    alone = recent([[status] for status in groups.pop(None)], everything=everything)
    fleets = recent(list(groups.values()), everything=everything)
    context = {
        "inbox": sorted(items, key=lambda one: one.track or ""),  # A new ranking moves no form.
        "tracks": [status for [status] in alone],
        "fleets": {rivals[0].fleet: rivals for rivals in fleets},
        "left_out": len(statuses) - sum(map(len, alone + fleets)),
        "watches": list_watches(caller, ListWatchesRequest()).watches,
        "categories": CATEGORIES,
        "names": {status.name for status in statuses},
        "unreadable": [*listed.warnings, *unreadable],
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
        "item_activity": {one.item_id: one.text for one in window.steps if one.kind in ACTS},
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


def diff(caller: Caller, name: str, at: int | None) -> PageData:
    whole = finishing.diff(caller, finishing.DiffRequest(name, limit=UNLIMITED, version=at)).text
    kept = whole[: whole.rfind("\n", 0, MAX_PATCHES) + 1]
    remark = "" if kept == whole else f"It is too long. For the rest: treadle diff {name}"
    redact = redactor(caller.tracks.home, caller.tracks.get(name).assignment, os.environ)
    patch = patch_of(redact(kept) + remark, MAX_PAGE_DIFF_LINES, MAX_FILES)
    return PageData("live/detail.html", {"name": name, "patch": patch})


def repairs(caller: Caller, name: str, at: int | None) -> PageData:
    attempts = list_repairs(caller, ListRepairsRequest(name, at)).attempts
    return PageData("live/detail.html", {"name": name, "attempts": attempts[-MAX_ATTEMPTS:]})
