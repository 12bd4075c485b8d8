"""What a track has changed, as text that is safe to show."""

import re
from collections.abc import Mapping
from pathlib import Path

from treadle.actors.track.item_protocol import ItemDone, ItemSetAside
from treadle.actors.track.state import Checking, Track
from treadle.adapters.git.git import Git, text
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.snapshots import peek
from treadle.app.tracks import Tracks
from treadle.app.worktrees import linked_tree, worktree_missing
from treadle.errors import TreadleError
from treadle.text.git import private_ref
from treadle.text.redaction import is_visible

BIG_FILE = "core.bigFileThreshold=2m"  # Nobody reads more, so a larger file is only named.

USUAL = b"\t\n" + bytes(range(32, 127))  # To look for others is far quicker than the pattern.
UNUSUAL = re.compile(r"\r(?!\n)|[^\t\r\n -~]")


def with_work(tracks: Tracks, name: str) -> Track:
    """The track, if its files are here to be read."""
    track = tracks.local(name, "see its changes")
    if track.removed:
        raise TreadleError(f"{track.name} was removed, and its work with it.")
    return track


def diff_of(track: Track, environment: Mapping[str, str], *, stat: bool = False) -> str:
    """A patch, or a table of files. Empty if nothing has changed."""
    end = start_of(track) and latest(track, environment)
    return diff_to(end, track, environment, stat=stat)


def diff_to(
    end: str | None, track: Track, environment: Mapping[str, str], *, stat: bool = False
) -> str:
    git, start = Git(Path(track.assignment.repository), environment), start_of(track)
    return between(git, start, end, stat=stat) if start and end else ""


def start_of(track: Track) -> str | None:
    worktree = track.assignment.worktree
    if track.item:
        end = track.item.end
        return f"{end.landed.commit}^" if isinstance(end, ItemDone) else track.item_base
    return track.work.merged_start_tree or (worktree.base if worktree else track.work.start_tree)


def between(git: Git, start: str, end: str, *, stat: bool = False) -> str:
    shape = "--stat=80" if stat else "--patch"
    asked = "--find-renames", shape, "--end-of-options", start, end
    patch = text(shown := git.compare(*asked, settings=(BIG_FILE, "core.quotePath=false")))
    return UNUSUAL.sub(spell_out, patch) if shown.translate(None, USUAL) else patch


def latest(track: Track, environment: Mapping[str, str]) -> str | None:
    """The tree or commit that holds the track's work."""
    assignment, conclusion = track.assignment, track.conclusion
    if track.item:  # Before its start and after its end, its worktree is another item's.
        match track.item.end:
            case ItemDone(landed):
                return landed.commit
            case ItemSetAside(ref=ref):
                return ref
            case None if not track.session.number:
                return None
    if worktree_missing(assignment):
        return linked_tree(assignment, environment).tip()
    # In a round, the guard may have put old files back. After the end, the edits are a person's.
    in_round = isinstance(track.phase, Checking) and track.phase.tree_ready
    if in_round:
        return track.work.tree
    left = track.work.latest_tree if conclusion and not assignment.worktree else None
    return left or peek(track, environment).tree


def keep_reviewed(track: Track, tree: str | None, environment: Mapping[str, str]) -> str:
    """Give the tree that a review is of, under a ref so that later work can be compared with it."""
    git = Repository(Path(track.assignment.repository), environment)
    if not (read := tree or (start_of(track) and latest(track, environment))):
        raise TreadleError(f"{track.name} has no work to review yet.")
    tree = git.tree_of(read)
    git.run("update-ref", private_ref(track.name, "reviewed"), tree)
    return tree


def spell_out(match: re.Match[str]) -> str:
    """A reviewer must see that a control code is there, so it is not merely dropped."""
    return match[0] if is_visible(match[0]) else match[0].encode("unicode_escape").decode()
