"""Who wrote each untracked file, and so whether it is part of the work.

The timeline records who was using the work tree when. A file's author is whoever was there as it
changed, by the file system's own clock, which is the one that stamps the files.

A file that the agent writes is work. One that a check or a person writes is not, until the agent
changes its content. The ledger is in git's folder, so it lasts as long as the work tree does.

A file is *contested* if the agent wrote it, though a check made it or names it as its report. The
agent may have filled in a template, or may only have run the check itself. So it is work until a
check rewrites it without reading it, which its access time shows. Where access times are not kept,
the file stays work.
"""

import hashlib
import json
import os
import time
from bisect import bisect_left, bisect_right
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal, get_args

import msgspec
from msgspec import Struct

from treadle.adapters.git.disk import folders
from treadle.adapters.git.paths import unspell
from treadle.files import replacing

Author = Literal["agent", "judge", "unknown", "check", "person"]
"""A set-up counts as a check. If several were there within one tick, the first of these wins."""

AUTHORS: tuple[Author, ...] = get_args(Author)
MARGIN_SECONDS = 1  # For the two clocks to disagree by.
MAX_TICK_SECONDS = 2  # That of the coarsest file system.

MAX_FILE = 20 * 2**20
"""Bytes. A larger file is work only once it is added to git, since history keeps it for good."""

MAX_NEW = 200 * 2**20
"""Bytes of new files that one snapshot takes in, the smallest first, or reads to know them by."""

MIN_DISTINCTIVE = 12  # Bytes. Two shorter files may well be alike by chance.

Stamp = tuple[int, int, int]

UNREAD = 10**9  # An access time that any reading replaces.


class AuthorTimeline:
    """One line for each change of author. The author before the first line is unknown."""

    def __init__(self, path: Path) -> None:
        self._path = path

    @cached_property
    def _marks(self) -> list[tuple[int, Author]]:
        lines = self._path.read_text("latin-1").splitlines() if self._path.exists() else []
        parts = (line.partition(" ") for line in lines)  # A power cut may have torn the last.
        marks = [(int(at), who) for at, _, who in parts if at.isdigit() and who in AUTHORS]
        return [(-1, "unknown"), *marks]

    @property
    def present(self) -> Author:
        return self._marks[-1][1]

    @property
    def between_checks(self) -> Author:
        """Who has the work tree between checks: an agent that is still up, or else a person."""
        others = (who for _, who in reversed(self._marks) if who not in ("check", "judge"))
        return "agent" if next(others) == "agent" else "person"

    @property
    def began(self) -> int:
        """When the track first had the work tree."""
        return next((at for at, _ in self._marks if at > 0), 0)

    def begin(self, author: Author) -> None:
        """Say whose the files are that were there before anything was recorded."""
        if len(self._marks) == 1:
            self.record(0, author)

    def hand_to(self, author: Author, ended: float | None = None) -> None:
        """`ended` is when the last author left, by the wall clock. A host may have missed it."""
        if author == (last := self.present):
            return
        now = moment = self.now()
        if ended and time.time() - ended > 2 * MARGIN_SECONDS:
            moment = int((ended + MARGIN_SECONDS) * 1e9)
        # What a check wrote in its last tick is its own. Its first must then be its own too.
        self.record(max(moment + (last == "check"), self._marks[-1][0]), author)
        if author == "check" and self.at(now) != "check":
            give_up_at = time.monotonic() + MAX_TICK_SECONDS
            while self.now() <= now and time.monotonic() < give_up_at:
                time.sleep(0.001)

    def at(self, moment: int) -> Author:
        return min(self._during(moment, moment), key=AUTHORS.index)

    def wrote(self, status: os.stat_result) -> Author:
        """By the inode's time, which no program can set. But a new link elsewhere moves that."""
        return self.at(status.st_ctime_ns if status.st_nlink == 1 else status.st_mtime_ns)

    def agent_came_after(self, moment: int) -> bool:
        return "agent" in self._during(moment, self._marks[-1][0]) and self.at(moment) != "agent"

    def _during(self, start: int, end: int) -> list[Author]:
        first = bisect_left(self._marks, start, key=lambda mark: mark[0])
        last = bisect_right(self._marks, max(start, end), key=lambda mark: mark[0])
        return [who for _, who in self._marks[max(0, first - 1) : max(1, last)]]

    def now(self) -> int:
        """By the file system's clock."""
        make_folder(self._path.parent)
        self._path.touch()
        return self._path.stat().st_ctime_ns

    def record(self, moment: int, author: Author) -> None:
        make_folder(self._path.parent)
        with self._path.open("a") as file:
            file.write(f"\n{moment} {author}")
        self._marks.append((moment, author))


def make_folder(folder: Path) -> None:
    """It lies two deep in git's own folder, which must not be made again if it has gone."""
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        folder.mkdir(exist_ok=True)


class FileRecord(Struct, array_like=True):
    """An untracked file as it was last seen."""

    author: Author
    stamp: Stamp
    digest: str = ""
    """Empty if it was too large to read."""
    fixed: bool = False
    """No change makes it work: it is a person's and is private, or checks write it afresh."""
    uncovered: bool = False
    """Git ignored it until the agent changed a rule."""


class Edit(Struct, array_like=True):
    """What a person had written in a file and not committed. A copy is kept under the digest."""

    stamp: Stamp
    digest: str
    committed: str | None
    """The blob that HEAD had at that path."""
    untracked: bool
    lost_in: str = ""
    """The turn after which it was gone."""


class LedgerEntries(Struct):
    work: set[str] = set()
    outside: dict[str, FileRecord] = {}
    contested: dict[str, FileRecord] = {}
    """Files of a check's that the agent changed."""
    staged: set[str] = set()
    """A person's files that the agent has added to git."""
    hidden: set[str] = set()
    """Tracked files with edits that a person has told git to overlook."""
    lent: set[str] = set()
    """Files outside the work that were a person's before a turn."""
    by_hand: set[str] = set()
    """Files outside the work that the agent or a person wrote, whatever has touched them since."""
    reproduced: dict[str, Stamp] = {}
    """Those of them that a fresh checkout's set-up or checks made too, byte for byte."""
    regenerated: set[str] = set()
    """Those that they made with other bytes."""
    edits: dict[str, Edit] = {}
    tree: str | None = None
    """The work at the last scan."""
    branches: set[str] = set()
    """Those that the repository had before a turn, and so are not the agent's."""
    first_head: str | None = None
    clean_head: str | None = None
    """The latest HEAD to which the agent had committed nothing private."""
    leaking: bool = False
    """Whether HEAD has moved on from there."""
    persons_tips: list[str] = []
    """Where a person last left HEAD and the branch. No commit behind them is the agent's."""


class Ledger:
    def __init__(self, root: Path, folder: Path, inherited: Sequence[str] = ()) -> None:
        """`inherited` are the paths that a log of format 1 lists as made by checks."""
        self.root, self.timeline = root, AuthorTimeline(folder / "timeline")
        self._path, self._inherited = folder / "ledger.json", set(map(unspell, inherited))
        self._saved, self.entries = "", LedgerEntries()
        self._personal: dict[int, set[str]] | None = None
        """The digests of a person's untracked files, by size."""
        with suppress(FileNotFoundError, ValueError):  # If it is torn, the timeline will do.
            self._saved = self._path.read_text()
            self.entries = msgspec.convert(json.loads(self._saved), LedgerEntries)

    def save(self) -> None:
        # Unlike msgspec's encoder, this one can spell a name that is not UTF-8.
        if (encoded := json.dumps(msgspec.to_builtins(self.entries))) != self._saved:
            make_folder(self._path.parent)
            with replacing(self._path) as draft:
                draft.write_text(encoded)
            self._saved = encoded

    def forget_commits(self) -> None:
        """Another track takes the work tree over. What lies outside the work is still there."""
        old = self.entries
        self.entries = LedgerEntries(outside=old.outside, lent=old.lent, by_hand=old.by_hand)
        self.save()

    def status(self, path: str) -> os.stat_result | None:
        with suppress(OSError):
            return os.lstat(f"{self.root}/{path}")
        return None

    def personal(self) -> set[str]:
        return {path for path, note in self.entries.outside.items() if note.author == "person"}

    def is_personal(self, path: str) -> bool:
        """For a file that is new in git: whether it is a person's, as they left it."""
        entries, status = self.entries, self.status(path)
        if path in entries.work:
            return False
        if note := entries.outside.get(path):
            if note.fixed:
                return note.author == "person" or path in entries.lent
            unchanged = not status or digest_of(self.read(path)) == note.digest
            if status and unchanged:  # To write the same bytes again changes no author.
                note.stamp = stamp_of(status)
            return note.author == "person" and unchanged
        if status is None or path in entries.lent:
            return path in entries.lent
        return self.timeline.at(status.st_ctime_ns) == "person" or self._is_copy(path, status)

    def _is_copy(self, path: str, status: os.stat_result) -> bool:
        """Whether it holds just what one of a person's untracked files did."""
        if self._personal is None:
            self._personal = {}
            for note in self.entries.outside.values():
                if note.author == "person" and note.stamp[0] >= MIN_DISTINCTIVE:
                    self._personal.setdefault(note.stamp[0], set()).add(note.digest)
        digests = self._personal.get(status.st_size)
        return bool(digests and digest_of(self.read(path)) in digests)

    def select(self, untracked: Iterable[str]) -> list[str]:
        """Those of these files that are work. The others are noted."""
        entries, taken = self.entries, []
        room = dict.fromkeys(("work", "notes"), MAX_NEW)
        found = [(status, path) for path in untracked if (status := self.status(path))]
        for status, path in sorted(found, key=lambda one: one[0].st_size):
            note = entries.outside.get(path)
            if note and note.stamp == stamp_of(status):
                continue
            if path not in entries.work and not self._is_work(path, status, note, room):
                continue
            if note and note.author == "check" and note.stamp[0]:
                entries.contested[path] = note
            entries.outside.pop(path, None)
            entries.lent.discard(path)
            entries.work.add(path)
            taken.append(path)
        self._personal = None
        return taken

    def _is_work(
        self, path: str, status: os.stat_result, note: FileRecord | None, room: dict[str, int]
    ) -> bool:
        author, size = self.timeline.at(status.st_ctime_ns), status.st_size
        was_ignored = not note and path in self.entries.lent
        if author == "agent" and not note and self._is_copy(path, status):
            author = "person"
        inherited = author == "unknown" and self._is_inherited(path)
        writes_work = author in ("agent", "judge", "unknown") and not (inherited or was_ignored)
        if writes_work and not note and size <= min(MAX_FILE, room["work"]):
            room["work"] -= size
            return True
        data = self.read(path) if size <= min(MAX_FILE, room["notes"]) else None
        room["notes"] -= len(data or b"")
        digest = "" if data is None else digest_of(data)
        if note and digest and digest == note.digest:
            note.stamp = stamp_of(status)
            return False
        ran_checks = author == "judge" and note and note.author == "check"
        if writes_work and note and digest and not note.fixed and not ran_checks:
            return True
        if note and (ran_checks or (author == "check" and note.author == "person")):
            author = note.author
        binary = author == "person" and (data is None or b"\0" in data)
        uncovered = not note and self.timeline.agent_came_after(status.st_ctime_ns)
        self.entries.outside[path] = FileRecord(
            author,
            stamp_of(status),
            digest,
            fixed=binary or was_ignored or bool(note and note.fixed),
            uncovered=uncovered or bool(note and note.uncovered),
        )
        return False

    def _is_inherited(self, path: str) -> bool:
        return not self._inherited.isdisjoint((path, *(f"{up}/" for up in folders(path))))

    def read(self, path: str) -> bytes | None:
        with suppress(OSError):
            file = self.root / path
            return bytes(file.readlink()) if file.is_symlink() else file.read_bytes()
        return None

    def is_output(self, path: str) -> bool:
        """Whether checks write this file afresh, so that no pass can rest on what it held."""
        note = self.entries.outside.get(path)
        return (
            bool(note and note.fixed and note.author == "check")
            and path not in self.entries.by_hand
        )

    def keep_private(self, paths: Iterable[str]) -> None:
        """These files of a person's stay theirs, whatever the agent writes in them."""
        for note in filter(None, map(self.entries.outside.get, paths)):
            note.fixed = True

    def release(self, paths: Iterable[str]) -> None:
        """A person has committed these, so they are private no longer."""
        for path in self.entries.lent.intersection(paths):
            self.entries.lent.remove(path)
            self.entries.outside.pop(path, None)

    def give_back(self, path: str) -> None:
        """A person's file is again as they wrote it."""
        status = (self.root / path).lstat()
        self.entries.outside[path] = FileRecord(
            "person", stamp_of(status), self.entries.edits[path].digest
        )
        self.entries.work.discard(path)

    def author_of(self, path: str, status: os.stat_result) -> Author:
        """For any file outside the work, ignored or not."""
        note = self.entries.outside.get(path)
        noted = note.author if note and note.stamp == stamp_of(status) else None
        author = noted or self.timeline.wrote(status)
        if author == "check" and path in self.entries.by_hand:
            return "person" if path in self.entries.lent else "agent"
        return author


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def digest_of(data: bytes | None) -> str:
    return hashlib.blake2b(data or b"", digest_size=16).hexdigest()


def note_contested(ledger: Ledger, reports: Iterable[str]) -> None:
    """Record the state of the contested files when a round of checks starts."""
    entries = ledger.entries
    for path in entries.work.intersection(reports):
        entries.contested.setdefault(path, FileRecord("check", (0, 0, 0)))
    for path, known in list(entries.contested.items()):
        status = ledger.status(path)
        if status is None or path not in entries.work:
            del entries.contested[path]
        elif known.stamp[:2] != stamp_of(status)[:2]:
            known.stamp, known.digest = stamp_of(status), digest_of(ledger.read(path))
            known.fixed &= ledger.timeline.wrote(status) != "agent"


def mark_contested_unread(ledger: Ledger, folder: Path) -> None:
    """Reset their access times, just before the first check runs in `folder`."""
    for path, known in ledger.entries.contested.items():
        with suppress(OSError):
            os.utime(folder / path, ns=(UNREAD, known.stamp[1]), follow_symlinks=False)


def reclaim_contested(ledger: Ledger, folder: Path, reports: Container[str]) -> bool:
    """Give the checks back those that are theirs, and say whether there were any.

    One that they read and change in two rounds running will never settle. It is given back too,
    but is then held against a pass like any other file that the agent wrote outside the work.
    So is a report that they rewrite, whose access time says nothing once Treadle has read it.
    """
    entries, count = ledger.entries, len(ledger.entries.contested)
    for path, known in list(entries.contested.items()):
        with suppress(OSError):
            before = (file := folder / path).lstat()
            if before.st_mtime_ns == known.stamp[1]:
                continue
            data = file.read_bytes()
            unread = before.st_atime_ns == UNREAD != file.lstat().st_atime_ns
            unstable = path in reports or (known.fixed and digest_of(data) != known.digest)
            if not (unread or unstable):
                known.fixed = digest_of(data) != known.digest
                continue
            if not unread:
                entries.by_hand.add(path)
            entries.outside[path] = FileRecord(
                "check", stamp_of((ledger.root / path).lstat()), fixed=True
            )
            entries.work.discard(path)
            del entries.contested[path]
    return len(entries.contested) < count
