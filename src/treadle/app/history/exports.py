"""Gathering a track's export from the log and its repository."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from treadle.actors.settings import Assignment
from treadle.actors.track.actor import TRACK
from treadle.adapters.git.git import Git, GitError
from treadle.adapters.git.guard.conventions import GENERATED
from treadle.adapters.home import Home
from treadle.adapters.replay.export import Diff, Export
from treadle.app import environments
from treadle.app.diffs import between
from treadle.app.tracks import Tracks
from treadle.errors import TreadleError
from treadle.text.patches import files_of, shortened, with_line_ends
from treadle.text.redaction import Redactor, strip_controls
from treadle.views.history import Events, history_of
from treadle.views.item_history import ItemRecord
from treadle.views.own_history import IterationRecord

MAX_PATCH = 100_000  # Characters of one iteration's diff: more than a person reviews.
MAX_PATCHES = 5_000_000  # Of them all, so that a page made of them still opens.


def export_of(tracks: Tracks, name: str, environment: Mapping[str, str]) -> Export:
    """`environment` is the asker's, and only tells which secrets to mask."""
    assignment = tracks.get(name).assignment
    events = list(tracks.history(name))
    git = Git(Path(assignment.repository), os.environ)
    redact = redactor(tracks.home, assignment, environment)
    diffs = iteration_diffs(events)
    if tracks.machines.is_here(assignment.machine):
        diffs = patched(diffs, git, redact)
    else:
        away = "Its trees are on another machine."
        diffs = [msgspec.structs.replace(diff, omitted=away) for diff in diffs]
    return Export(name, [record for record, _ in events], list(diffs))


def iteration_diffs(events: Events) -> Iterable[Diff]:
    """For each iteration or parallel item that recorded a tree, as yet without its patch."""
    history = history_of(events, IterationRecord, ItemRecord)
    diffs = [
        Diff(one.number, one.position, one.old_tree, one.new_tree, patch="")
        for one in history.all(IterationRecord)
    ] + [
        Diff(one.iteration, one.started.position, one.old_tree, one.new_tree, patch="")
        for one in history.all(ItemRecord)
    ]
    return sorted((diff for diff in diffs if diff.new), key=lambda diff: diff.position)


def patched(diffs: Iterable[Diff], git: Git, redact: Redactor) -> Iterator[Diff]:
    room = MAX_PATCHES
    for diff in diffs:
        try:
            whole = between(git, diff.old, diff.new) if diff.old != diff.new else ""
        except GitError:
            yield msgspec.structs.replace(diff, omitted="The repository no longer has its trees.")
            continue
        kept = shortened(whole, min(MAX_PATCH, room), GENERATED)
        room -= len(kept)
        lines = sum(file.left_out for file in files_of(kept))
        omitted = f"It is too long. Lines left out: {lines:,}." if lines else ""
        yield msgspec.structs.replace(diff, patch=redact(with_line_ends(kept)), omitted=omitted)


def redactor(home: Home, assignment: Assignment, environment: Mapping[str, str]) -> Redactor:
    """Knows the secrets of this shell, of the one that detached the track, and of each webhook."""
    known = [environment, *({"WEBHOOK": kept.read_text()} for kept in home.webhooks.glob("*"))]
    with suppress(TreadleError):
        known.append(environments.load(home, assignment))
    return Redactor(*known)


def warnings(tracks: Tracks, export: Export, environment: Mapping[str, str]) -> Iterator[str]:
    """A person's own text is stored as typed, and masking it now would break the hashes."""
    redact = redactor(tracks.home, tracks.get(export.track).assignment, environment)
    for record in export.records:
        is_start = record.version == 1 and record.stream == TRACK.stream(export.track)
        if is_start or record.cause.startswith("command/"):
            for field, text in texts(msgspec.json.decode(record.data)):
                if redact(text) != strip_controls(text):
                    yield (
                        f"{field} of event {record.position} ({record.type}) looks as if it holds "
                        "a secret, and is exported as it was typed. Read it before you share this."
                    )


def texts(value: object, field: str = "") -> Iterator[tuple[str, str]]:
    match value:
        case str():
            yield field, value
        case list():
            for item in value:
                yield from texts(item, field)
        case dict():
            for key, item in value.items():
                yield from texts(item, f"{field}.{key}" if field else key)
