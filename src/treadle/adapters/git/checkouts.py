"""A fresh checkout of one commit, in which checks see nothing but what that commit delivers."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from treadle.actors.settings import Assignment
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.snapshots import Workspace
from treadle.adapters.git.trees import AS_STORED, Entry, Tree
from treadle.files import replacing

MAX_SIBLINGS = 500  # A repository among more than these is not one of a set.


class Checkout:
    """It holds nobody's work, and is made again from nothing. Methods block."""

    def __init__(self, track: Assignment, place: Path, environment: Mapping[str, str]) -> None:
        """For a track in place, it lies within `place`, under the name of the person's folder."""
        self.place, self.root = (
            place,
            place if track.worktree else place / Path(track.workspace).name,
        )
        self.assignment = replace(track, workspace=str(self.root))
        self._repository = Repository(Path(track.repository), environment)

    @property
    def stands(self) -> bool:
        return (self.root / ".git").is_file()

    @cached_property
    def git(self) -> Repository:
        return self._repository.at(self.root)

    @cached_property
    def workspace(self) -> Workspace:
        return Workspace(self.assignment, self.scratch, self.git.environment)

    @property
    def scratch(self) -> Path:
        """It goes with the checkout."""
        return self.git.own_folder / "treadle-scratch"

    def make(self, commit: str, like: Repository | None = None) -> None:
        """It is as sparse as the work tree that it is made `like`."""
        self.discard()
        self.root.parent.mkdir(0o700, parents=True, exist_ok=True)
        with self._repository.exclusively():
            adding = "worktree", "add", "--quiet", "--detach", "--no-checkout"
            (like or self._repository).run(*adding, str(self.root), commit)
        self.git.run("reset", "--quiet", "--hard", "--no-recurse-submodules", settings=AS_STORED)
        self.workspace.ledger.timeline.begin("check")

    def include(self, start: str) -> None:
        """Write what has changed since `start`, even where a sparse checkout leaves it out."""
        if (self.git.own_folder / "info/sparse-checkout").exists():
            tree = Tree(self.git, "HEAD")
            changes = Tree(self.git, start).changes(tree)
            tree.check_out([path for path in changes if changes[path].new], self.scratch)

    def link_siblings(self, source: Path) -> None:
        """For a check that reads `../library`. The checkout has a folder to itself for this."""
        with suppress(OSError):
            for sibling in islice(source.parent.iterdir(), MAX_SIBLINGS):
                if sibling.name != self.root.name and not sibling.name.startswith("."):
                    (self.root.parent / sibling.name).symlink_to(sibling)

    def mark_ready(self) -> None:
        """What has been done here so far is the set-up, and no check's doing."""
        tree = self.workspace.snapshot().tree
        with replacing(self.scratch / "ready") as draft:
            draft.write_text(tree)

    def edits(self) -> dict[str, Entry | None]:
        """What the checks have changed, of the files that the commit holds."""
        ready = self.scratch / "ready"
        before = Tree(self.git, ready.read_text() if ready.exists() else "HEAD")
        changes = before.changes(Tree(self.git, self.workspace.snapshot().tree))
        return {path: change.new for path, change in changes.items() if change.old}

    def discard(self) -> None:
        for name in ("git", "workspace"):
            vars(self).pop(name, None)
        shutil.rmtree(self.place, ignore_errors=True)
        with self._repository.exclusively():
            self._repository.run("worktree", "remove", "-f", "-f", str(self.root), allow=(0, 128))
