"""A track's lists of tests, where they outlast its spool and can travel with its work.

Without the list from the start, a test that is gone could hide behind one that is new.
"""

from collections.abc import Collection
from pathlib import Path

from treadle.actors.settings import parent_of
from treadle.adapters.git.git import Git, text
from treadle.adapters.runners.lists import ListStore
from treadle.text.git import test_lists_ref


class KeptLists(ListStore):
    """What the spool lacks is read from a tree in git. A whole and its items share both."""

    def __init__(self, spool: Path, git: Git, track: str) -> None:
        super().__init__(spool.with_name(parent_of(spool.name)) / "test-lists")
        self._git, self._ref = git, test_lists_ref(parent_of(track))

    def read(self, list_id: str) -> bytes:
        command = "cat-file", "blob", f"{self._ref}:{list_id}"
        return super().read(list_id) or self._git.run(*command, allow=(0, 128)).stdout

    def keep(self, list_ids: Collection[str]) -> None:
        """In place of those that were kept before."""
        entries = "".join(
            f"100644 blob {self._store(data)}\t{list_id}\n"
            for list_id in list_ids
            if (data := self.read(list_id))
        )
        if entries:
            tree = self._git.run("mktree", feed=entries.encode()).stdout
            self._git.point(self._ref, text(tree).strip())

    def _store(self, data: bytes) -> str:
        return text(self._git.run("hash-object", "-w", "--stdin", feed=data).stdout).strip()
