"""What a track has changed, as text that is safe to show."""

import re
from collections.abc import Mapping
from pathlib import Path

from treadle.actors.track.item_protocol import ItemDone, ItemSetAside
from treadle.actors.track.state import Checking, Track
from treadle.actors.track.values import Outcome
from treadle.adapters.git.git import Git, text
from treadle.adapters.git.snapshots import peek
from treadle.app.worktrees import linked_tree, worktree_missing
from treadle.text.redaction import is_visible

BIG_FILE = "core.bigFileThreshold=2m"  # Nobody reads more, so a larger file is only named.

UNUSUAL = re.compile(r"\r(?!\n)|[^\t\r\n -~]")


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
    shown = git.run(
        *("diff-tree", "-r", "--find-renames", shape, "--end-of-options", start, end),
        settings=(BIG_FILE, "core.quotePath=false"),
    )
    return UNUSUAL.sub(spell_out, text(shown.stdout))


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
    handed_back = conclusion and conclusion.outcome is Outcome.COMPLETE and not assignment.worktree
    if in_round or handed_back:
        return track.work.tree
    return peek(track, environment).tree


def spell_out(match: re.Match[str]) -> str:
    """A reviewer must see that a control code is there, so it is not merely dropped."""
    return match[0] if is_visible(match[0]) else match[0].encode("unicode_escape").decode()
