"""A person's uncommitted edits and untracked files, which an agent's `git reset` may wipe out.

They are copied before a turn and looked for after it.
"""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from treadle.actors.turns import Overwritten
from treadle.adapters.git import paths
from treadle.adapters.git.disk import Disk, FileContent
from treadle.adapters.git.ledger import MAX_FILE, Edit, Ledger, digest_of, stamp_of
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.trees import TreeChange, read_blobs

MAX_COPIES = 2_000
MAX_COPIED = 100 * 2**20  # Bytes in all. The smallest files come first: people type those.
MAX_NAMED = 50
KEPT = 0.8  # The share of its words with which a new file still counts as the person's.

_WORD = re.compile(rb"\w+")


class Original(NamedTuple):
    """One of the person's untracked files, as they wrote it."""

    copy: Path
    intact: bool


class PersonalEdits:
    """Methods block. `copies` goes with the spool, so what may be wanted later goes to `saved`."""

    def __init__(self, git: Repository, ledger: Ledger, copies: Path, saved: Path) -> None:
        self._git, self._ledger, self._copies, self._saved = git, ledger, copies, saved
        self._disk, self._edits = Disk(git.folder), ledger.entries.edits

    def note(self, uncommitted: Mapping[str, TreeChange], ignored: Iterable[str]) -> None:
        """Copy what a person has written since the last time."""
        ledger, untracked = self._ledger, {*self._ledger.personal(), *ignored}
        for path, edit in list(self._edits.items()):
            present = ledger.status(path) if edit.untracked else path in uncommitted
            if not (present or edit.lost_in):
                del self._edits[path]
        found = [(one, path) for path in {*uncommitted, *untracked} if (one := ledger.status(path))]
        room = MAX_COPIED
        for status, path in sorted(found, key=lambda one: one[0].st_size)[:MAX_COPIES]:
            room -= status.st_size
            known = path in self._edits and self._edits[path].stamp == stamp_of(status)
            if known or ledger.timeline.wrote(status) != "person":
                continue
            if room >= 0 and status.st_size <= MAX_FILE and (content := self._read(path)):
                digest = digest_of(content.data)
                old = uncommitted[path].old if path in uncommitted else None
                self._copy(digest, content)
                self._edits[path] = Edit(
                    stamp_of(status), digest, old and old.id, path in untracked
                )

    def overwritten(self, turn: str) -> Overwritten | None:
        """The files from which this turn has taken all that the person wrote there."""
        for path, edit, copy in self._changed():
            status = self._ledger.status(path)
            if status and (b"\0" in copy.data or self._ledger.timeline.wrote(status) != "agent"):
                continue  # Running the tests may write to a database, and is no loss.
            if edit.untracked:  # No tree holds it.
                Disk(self._saved).write(f"before/{path}", copy, durable=False)
            if not edit.lost_in and self._is_lost(path, edit, copy):
                Disk(self._saved).write(f"{turn}/{path}", copy)
                edit.lost_in = turn
        lost = paths.spelled(path for path, edit in self._edits.items() if edit.lost_in == turn)
        command = shlex.join(["cp", "-RP", f"{self._saved / turn}/.", str(self._git.folder)])
        return Overwritten(lost[:MAX_NAMED], len(lost), command) if lost else None

    def originals(self) -> dict[str, Original]:
        changed = {path for path, *_ in self._changed()}
        return {
            path: Original(self._copies / edit.digest, path not in changed)
            for path, edit in self._edits.items()
            if edit.untracked and Disk(self._copies).mode(edit.digest)
        }

    def _changed(self) -> Iterator[tuple[str, Edit, FileContent]]:
        for path, edit in self._edits.items():
            status = self._ledger.status(path)
            if status and stamp_of(status) == edit.stamp:
                continue
            now, copy = self._read(path), Disk(self._copies).read(edit.digest)
            if copy and (not now or now.data != copy.data):
                yield path, edit, copy

    def _is_lost(self, path: str, edit: Edit, copy: FileContent) -> bool:
        if (now := self._read(path)) is None:
            return True
        words = set(_WORD.findall(copy.data))
        if not edit.committed and len(words & set(_WORD.findall(now.data))) > KEPT * len(words):
            return False  # It has been formatted anew, as a plan may be by a tick.
        blobs = read_blobs(self._git, [edit.committed] if edit.committed else [], MAX_FILE)
        committed = b"".join(blobs.values()).splitlines()
        theirs = {line for line in copy.data.splitlines() if line.strip()} - set(committed)
        lines = now.data.splitlines()
        unticked = now.data.replace(b"[x]", b"[ ]").splitlines()  # To tick their item loses none.
        return theirs.isdisjoint(lines + unticked) if theirs else lines == committed

    def _read(self, path: str) -> FileContent | None:
        try:
            return self._disk.read(path)
        except PermissionError:
            return None

    def _copy(self, digest: str, content: FileContent) -> None:
        if not Disk(self._copies).mode(digest):
            self._copies.mkdir(0o700, parents=True, exist_ok=True)
            Disk(self._copies).write(digest, content, durable=False)
