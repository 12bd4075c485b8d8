"""What each page shows, from the commands that read. These block, and know nothing of HTTP."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from treadle.actors.track.actor import TRACK
from treadle.actors.track.proceed import limit_met
from treadle.actors.track.state import Track, Working
from treadle.actors.track.values import Outcome
from treadle.adapters.git.git import locate
from treadle.adapters.pages.chapters import ACTS, MAX_ATTEMPTS, abridged, chapters_of, latest
from treadle.adapters.pages.schedule import lane_to_come, schedule_of
from treadle.adapters.replay.window import MAX_VERSIONS, TrackAtVersion, track_at, window_of
from treadle.app.commands import inbox
from treadle.app.commands.command import UNLIMITED, Caller
from treadle.app.commands.repairs import ListRepairsRequest, list_repairs
from treadle.app.commands.tracks import ListTracksRequest, list_tracks
from treadle.app.commands.watches import ListWatchesRequest, list_watches
from treadle.app.history.summaries import followed_history
from treadle.app.repair_policy import RepairTerms
from treadle.app.settings import config
from treadle.app.tracks import Tracks
from treadle.errors import TreadleError
from treadle.views.item_history import ItemRecord
from treadle.views.next_command import raised_limit
from treadle.views.ranking import by_fleet
from treadle.views.status import Status, status_of
from treadle.views.summary import summarise
from treadle.views.summary_text import left_out, most_pressing, most_telling
from treadle.views.timeline import TimelineStep, timeline_of
from treadle.views.watches import CATEGORIES

RECENT = 20  # Ended tracks, and ended fleets, that the overview shows unasked.
LATEST_ACTS = 40  # Of the turn in flight.
OVER = ("done", "skipped")
MAX_ROWS = 50
MAX_FLAGS = 50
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


def start(folder: Path, *, fleet: bool) -> PageData:
    """A file that cannot be read is reported when the form is sent."""
    configured: config.Layer = {}
    with suppress(TreadleError):
        configured = config.configured(folder, locate(folder, os.environ).root, {})
    return PageData("live/start.html", {"fleet": fleet, "configured": configured})


def track(
    tracks: Tracks, name: str, at: int | None, since: int | None, *, everything: bool = False
) -> PageData:
    """As it is, or as it was at a version. Following it keeps the steps that it began with."""
    replica = tracks.replica(name)
    if at is None:
        point = TrackAtVersion(replica.state, replica.version, tracks.log.head())
    else:
        point = track_at(tracks.log, name, min(at, replica.version))
    window = window_of(tracks.log, point, since)
    steps, _ = latest(abridged(window.steps))
    status = tracks.status(point.track) if at is None else status_of(point.track)
    last = tracks.log.at(TRACK.stream(name), point.version)
    context: dict[str, object] = {
        "status": status,
        "last_event": last and (last.time, re.sub(r"\B([A-Z])", r" \1", last.type).capitalize()),
        "limit": limit_to_raise(point.track),
        "point": point,
        "newest": replica.version,
        "activity": activity(window.steps) if isinstance(point.track.phase, Working) else None,
        "item_activity": {one.item_id: one.text for one in window.steps if one.kind in ACTS},
        "chapters": chapters_of(timeline_of(name, steps).iterations, {}),
        "earlier": earlier(point, window.since, at),
        "terms": RepairTerms(),
    }
    if at is not None:
        return PageData("live/track.html", context)
    context |= summary_parts(tracks, point.track, status, everything=everything)
    follow = f"/tracks/{name}/events?since={window.since}" + "&all" * everything
    return PageData("live/track.html", context, follow)


def summary_parts(
    tracks: Tracks, track: Track, status: Status, *, everything: bool
) -> dict[str, object]:
    now = time.time() if status.hosted else tracks.replica(track.name).updated
    needs = unmet_needs(track, status)
    with followed_history(track.name, track.assignment.id).brought_up_to_date(tracks) as history:
        summary = summarise(track, status, history, now)
        to_do = (row for row in summary.rows if row.result == "to_do")
        to_come = [lane_to_come(row.id, row.title, needs.get(row.id, ())) for row in to_do]
        schedule = schedule_of(history.all(ItemRecord), now, to_come)
    rows = summary.rows if everything else most_telling(summary.rows, MAX_ROWS)
    flags = summary.flagged if everything else most_pressing(summary.flagged, MAX_FLAGS)
    return {
        "rows": rows,
        "more_rows": left_out(summary.rows, rows),
        "flags": flags,
        "more_flags": len(summary.flagged) - len(flags),
        "schedule": schedule,
        "waits_for": needs,
    }


def unmet_needs(track: Track, status: Status) -> dict[str, list[str]]:
    """By id, the items that the plan says must be done before each."""
    items = track.plan.items if track.plan else ()
    over = {one.id for one in status.items.list if one.state in OVER} if status.items else set()
    names = {item.key: item.name for item in items if item.name not in over}
    return {item.name: [names[key] for key in item.needs if key in names] for item in items}


def limit_to_raise(track: Track) -> tuple[str, str] | None:
    """The setting that keeps an ended track from going on, and a value to offer for it."""
    is_done = track.conclusion and track.conclusion.outcome is Outcome.COMPLETE
    wants_more = track.conclusion and (track.user_prompts or not is_done)
    limit = limit_met(track) if wants_more else None
    return raised_limit(track, limit.conclusion.outcome) if limit else None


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


def repairs(caller: Caller, name: str, at: int | None) -> PageData:
    attempts = list_repairs(caller, ListRepairsRequest(name, at)).attempts
    return PageData("live/detail.html", {"name": name, "attempts": attempts[-MAX_ATTEMPTS:]})
