"""What the page of a track's changes shows. These block, and know nothing of HTTP.

A page is about two trees, which its further requests name, so all its parts agree however the
work goes on. Only its first lines come with it.
"""

import os
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from treadle.actors.track.state import Track
from treadle.adapters.git.git import Git, GitError
from treadle.adapters.pages.diffs import Changes, DiffLine, ShownFile, changes_of, lines_of
from treadle.adapters.replay.window import track_at
from treadle.app import diffs
from treadle.app.history.exports import redactor
from treadle.app.history.summaries import followed_history
from treadle.app.tracks import Tracks
from treadle.errors import TreadleError
from treadle.text.patches import with_line_ends
from treadle.text.redaction import Redactor, keys_in
from treadle.ui.web.page_data import PageData
from treadle.views.summary import Row, summarise

FIRST_LINES = 150  # More than a screen holds.
LINES_AT_ONCE = 2_000
FILES_AT_ONCE = 1_000


class Scope(NamedTuple):
    """With none of these, it is all of the work as it stands."""

    item: str = ""
    since_review: bool = False
    at: int | None = None


def changes(tracks: Tracks, name: str, scope: Scope, first_file: int) -> PageData:
    track = diffs.with_work(tracks, name)
    row = row_of(tracks, track, scope.item) if scope.item else None
    if scope.at:
        then = track_at(tracks.log, name, min(scope.at, tracks.replica(name).version)).track
        old, new = diffs.start_of(then), then.work.latest_tree or then.work.tree
    elif row:
        old, new = row.old_tree, row.new_tree
    else:
        start = diffs.start_of(track)
        old = (scope.since_review and track.work.reviewed_tree) or start
        new = (start and diffs.latest(track, os.environ)) or ""
    found = between(track.assignment.repository, old, new) if old and new else changes_of("")
    files = found.files[first_file : first_file + FILES_AT_ONCE]
    following = first_file + FILES_AT_ONCE
    context = frame(tracks, track, stamp_of(track)) | {
        "scope": scope,
        "row": row,
        "changes": found,
        "files": files,
        "next_file": following if following < len(found.files) else 0,
        "first_lines": first_lines(files, redactor(tracks.home, track.assignment, os.environ)),
        "trees": {"old": old, "new": new},
        # To have read one item is not to have read the rest, so the mark then stays where it is.
        "read_tree": (track.work.reviewed_tree or diffs.start_of(track)) if row else new,
    }
    return PageData("live/review.html", context, None if scope.at else follow_address(track))


def without_changes(tracks: Tracks, name: str, stamp: str) -> PageData:
    """For a page's updates: all of it but the changes, which stay as they are being read."""
    track = tracks.get(name)
    return PageData("live/review.html", frame(tracks, track, stamp), follow_address(track, stamp))


def frame(tracks: Tracks, track: Track, stamp: str) -> dict[str, object]:
    return {
        "status": tracks.status(track),
        "is_outdated": stamp != stamp_of(track),
        "was_reviewed": bool(track.work.reviewed_tree),
    }


def stamp_of(track: Track) -> str:
    """Changes whenever the log says that the files may have."""
    work = track.work
    return f"{track.run.spent.turns}.{track.parallel.position}.{(work.latest_tree or '')[:12]}"


def follow_address(track: Track, stamp: str = "") -> str:
    return f"/tracks/{track.name}/diff/events?stamp={stamp or stamp_of(track)}"


def file_lines(
    tracks: Tracks, name: str, trees: Mapping[str, str], number: int, skip: int
) -> PageData:
    assignment = tracks.local(name, "see its changes").assignment
    files = between(assignment.repository, trees["old"], trees["new"]).files
    if number >= len(files):
        raise TreadleError("these changes have no such file. Reload their page.")
    lines = redacted(files[number], redactor(tracks.home, assignment, os.environ))
    end = skip + LINES_AT_ONCE
    shown = {"file": files[number], "lines": lines[skip:end], "trees": trees}
    return PageData(
        "live/lines.html", {"name": name, **shown, "end": end, "rest": len(lines[end:])}
    )


def row_of(tracks: Tracks, track: Track, item: str) -> Row:
    with followed_history(track.name, track.assignment.id).brought_up_to_date(tracks) as history:
        rows = summarise(track, tracks.status(track), history, 0).rows
    if row := next((row for row in rows if row.id == item), None):
        return row
    raise TreadleError(f'{track.name} has no item or iteration "{item}".')


@lru_cache(maxsize=4)  # Each file of a page is asked for apart, and trees never change.
def between(repository: str, old: str, new: str) -> Changes:
    try:
        return changes_of(diffs.between(Git(Path(repository), os.environ), old, new))
    except GitError as error:  # No ref keeps a tree that was never accepted.
        raise TreadleError("The repository no longer has the files of this step.") from error


def first_lines(files: Iterable[ShownFile], redact: Redactor) -> dict[int, list[DiffLine]]:
    found, room = {}, FIRST_LINES
    for file in files:
        if room > 0 and not file.is_folded and file.patch.hunks.count("\n") <= LINES_AT_ONCE:
            found[file.number] = redacted(file, redact)
            room -= len(found[file.number])
    return found


def redacted(file: ShownFile, redact: Redactor) -> list[DiffLine]:
    """Only sure secrets are masked, each with a number, so that a change of one is still seen."""
    hunks = with_line_ends(file.patch.hunks)
    if "PRIVATE KEY" in hunks:
        return list(lines_of(redact(hunks)))
    secrets = [one for one in (*redact.secrets, *sorted(keys_in(hunks))) if one in hunks]
    for number, secret in enumerate(secrets, 1):
        hunks = hunks.replace(secret, f"[redacted {number}]")
    return list(lines_of(hunks))
