"""Pointing tracks at their repository again, once it has been renamed or moved.

A track follows only to a work tree that holds its records, from a place that no longer does, and
never to what is known to be a copy. The state folder notes each work tree that has been looked at,
with the inode of its `.git`. That spares the next look, and tells a renamed one from a copy.
"""

import os
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from treadle.actors.settings import Assignment
from treadle.actors.track.actor import TRACK
from treadle.actors.track.messages import Relocate
from treadle.actors.track.state import Track
from treadle.adapters.home import WORKTREES, Home
from treadle.app.authority import supervised
from treadle.app.tracks import Tracks
from treadle.engine.presence import locked
from treadle.engine.replica import UnreadableStream
from treadle.errors import TreadleError
from treadle.files import replacing
from treadle.work_trees import read_git_link, work_tree_of

if TYPE_CHECKING:
    from treadle.adapters.git.repository import Repository


def follow(tracks: Tracks, folder: Path, environment: Mapping[str, str]) -> tuple[str, ...]:
    """Bring tracks to the work tree that holds `folder`, if they are its own, and say which came.

    If that cannot be done now, the command continues without it, and the next one looks again.
    """
    with suppress(OSError, TreadleError):
        root = work_tree_of(folder.resolve())
        if root and not tracks.home.holds(root):
            here = WorkTree(tracks.home, root, environment)
            return () if here.note.exists() else bring_to(here, tracks)
    return ()


def bring_to(here: "WorkTree", tracks: Tracks) -> tuple[str, ...]:
    notices, settled = [], True
    for root, others in started_elsewhere(tracks, here.root).items():
        there = WorkTree(tracks.home, root, here.environment)
        ours = [track for track in others if here.may_be_home_of(track, there)]
        if not ours or there.shares_repository_with(here):
            continue
        lost = [] if supervised(tracks.home) else [t for t in ours if not there.has_records_of(t)]
        proven = [track for track in lost if here.has_work_of(track, there)]
        settled &= len(proven) == len(ours)
        if proven:
            with locked(tracks.home.admission):
                here.repair_links()
                for track in proven:
                    tracks.move(track.name, Relocate(moved(track.assignment, here.root)))
            if len(proven) == len(ours):
                there.forget()
            names = ", ".join(track.name for track in proven)
            notices.append(f"{root} is now {here.root}, and its tracks have followed: {names}.")
    if settled:
        here.note.parent.mkdir(exist_ok=True)
        here.note.touch()
    return tuple(notices)


def started_elsewhere(tracks: Tracks, root: Path) -> dict[Path, list[Track]]:
    """By their repository. The latest comes last, so that it is still the latest once moved."""
    replicas = []
    for name in tracks.names_of(TRACK):
        with suppress(UnreadableStream):
            replicas.append(tracks.replica(name))
    found = defaultdict(list)
    for replica in sorted(replicas, key=lambda one: one.updated):
        assignment = replica.state.assignment
        ours = tracks.machines.is_here(assignment.machine) and not assignment.anywhere
        if ours and assignment.repository != str(root):
            found[Path(assignment.repository)].append(replica.state)
    return found


def moved(assignment: Assignment, root: Path) -> Assignment:
    source = assignment.source
    for flag in ("@", "--plan "):
        if source and source.startswith(old := f"{flag}{assignment.repository}/"):
            source = f"{flag}{root}/{source.removeprefix(old)}"
            break
    if worktree := assignment.worktree:
        return replace(assignment, source=source, worktree=replace(worktree, repository=str(root)))
    return replace(assignment, source=source, workspace=str(root))


class WorkTree:
    """A path at which a repository's work tree is, or once was."""

    def __init__(self, home: Home, root: Path, environment: Mapping[str, str]) -> None:
        self.home, self.root, self.environment = home, root, environment
        self._key = blake2b(bytes(root), digest_size=8).hexdigest()

    @cached_property
    def identity(self) -> tuple[str, str]:
        """The device and inode of its `.git`, which a rename keeps."""
        status = (self.root / ".git").stat()
        return str(status.st_dev), str(status.st_ino)

    @property
    def note(self) -> Path:
        return self.home.repositories / "-".join((self._key, *self.identity))

    @cached_property
    def noted(self) -> dict[tuple[str, ...], Path]:
        """Each identity that has been seen at this path."""
        notes = self.home.repositories.glob(f"{self._key}-*")
        return {tuple(note.name.split("-")[1:]): note for note in notes}

    def forget(self) -> None:
        for note in self.noted.values():
            note.unlink(missing_ok=True)

    def may_be_home_of(self, track: Track, was: "WorkTree") -> bool:
        """A track that has yet to write anything in git has only the inode to go by."""
        if self.identity in was.noted:
            return self.has_records_of(track) or (
                not track.work.start_tree and self._has_start_of(track)
            )
        copy = any(device == self.identity[0] for device, _ in was.noted)
        return not copy and self.has_records_of(track)

    def has_records_of(self, track: Track) -> bool:
        """An id is unique, but another log may have had a track of the same name."""
        if track.assignment.id in self._owners:
            return True
        return track.name in self._owners and self._has_start_of(track)

    def has_work_of(self, track: Track, was: "WorkTree") -> bool:
        """Refs alone would also be in a mirror, or in another work tree of the repository."""
        assignment = track.assignment
        if assignment.worktree:
            linked = Path(assignment.workspace, ".git").is_file()
            return not linked or Path(assignment.workspace, ".git") in self._links.values()
        return self.identity in was.noted or self._git.head().branch == assignment.branch

    def shares_repository_with(self, other: "WorkTree") -> bool:
        return self._exists and self._git.common_folder == other._git.common_folder

    def repair_links(self) -> None:
        """Each of Treadle's worktrees names its record in the repository by an absolute path."""
        for record, link in self._links.items():
            if self.home.holds(link, WORKTREES) and link.is_file():
                self._repair_submodules(record, was=link.parent / read_git_link(link))
                write_link(link, record)

    def _repair_submodules(self, record: Path, was: Path) -> None:
        """A worktree's are kept in its record, and linked both ways by relative paths."""
        for config in record.glob("modules/**/config"):
            if not config.is_file() or not config.with_name("objects").is_dir():
                continue  # A submodule or a ref of that name.
            key = "config", "--file", str(config), "core.worktree"
            path = os.fsdecode(self._git.run(*key, allow=(0, 1)).stdout.rstrip(b"\n"))
            folder = Path(os.path.normpath(was / config.parent.relative_to(record) / path))
            if self.home.holds(folder, WORKTREES) and (folder / ".git").is_file():
                self._git.run(*key, str(folder))
                write_link(folder / ".git", config.parent)

    @cached_property
    def _git(self) -> "Repository":
        from treadle.adapters.git.repository import Repository  # Most commands never get this far.

        return Repository(self.root, self.environment)

    @cached_property
    def _exists(self) -> bool:
        """A symbolic link from the old name to the new one is no work tree."""
        if self.root.resolve() != self.root or not (dot_git := self.root / ".git").exists():
            return False
        return dot_git.is_dir() or (self.root / read_git_link(dot_git)).exists()

    @cached_property
    def _links(self) -> dict[Path, Path]:
        """Git's record of each linked worktree, and the `.git` file that it names."""
        files = self._git.common_folder.glob("worktrees/*/gitdir")
        return {file.parent: (file.parent / read_git_link(file)).resolve() for file in files}

    @cached_property
    def _owners(self) -> set[str]:
        """The names and ids of the tracks that have refs or a worktree here."""
        if not self._exists:
            return set()
        with_refs = {ref.split("/")[2] for ref in self._git.refs("refs/treadle/")}
        return with_refs | {link.parent.name for link in self._links.values()}

    def _has_start_of(self, track: Track) -> bool:
        worktree = track.assignment.worktree
        start = worktree.base if worktree else track.work.start_tree or track.work.tree
        if not start:
            return False
        return not self._git.run("cat-file", "-e", start, allow=(0, 1, 128)).returncode


def write_link(file: Path, target: Path) -> None:
    with replacing(file) as draft:
        draft.write_bytes(b"gitdir: %b\n" % bytes(target))
