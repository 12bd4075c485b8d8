"""A fresh checkout of one commit, and merging in one.

Checks there see nothing but what the commit delivers. After a merge, the person's branch and files
see only a fast-forward, which git either completes or refuses.
"""

import os
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from treadle.actors.settings import Assignment
from treadle.adapters.git.disk import Disk
from treadle.adapters.git.git import BRANCHES, GitError
from treadle.adapters.git.merging import MERGE_SETTINGS
from treadle.adapters.git.paths import unspell
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.snapshots import Workspace
from treadle.adapters.git.trees import Tree, TreeEntry
from treadle.files import replacing
from treadle.text.shorten import listed

MAX_SIBLINGS = 500  # A repository among more than these is not one of a set.

BeforeDiscard = Callable[["Checkout"], None]


class Checkout:
    """It holds nobody's work, and is made again from nothing. Methods block."""

    def __init__(
        self,
        track: Assignment,
        place: Path,
        environment: Mapping[str, str],
        before_discard: BeforeDiscard = lambda _: None,
    ) -> None:
        """For a track in place, it lies within `place`, under the name of the person's folder."""
        self.place = place
        self.root = place if track.worktree else place / Path(track.workspace).name
        self.assignment = replace(track, workspace=str(self.root))
        self._repository = Repository(Path(track.repository), environment)
        self._before_discard = before_discard

    @property
    def exists(self) -> bool:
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
        self.git.fill()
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

    def take_ready(self) -> bool:
        """Whether it was marked as ready. It no longer is, until it is marked again."""
        if is_ready := self.exists and (self.scratch / "ready").exists():
            (self.scratch / "ready").unlink()
        return is_ready

    def edits(self) -> dict[str, TreeEntry | None]:
        """What the checks have changed, of the files that the commit holds."""
        ready = self.scratch / "ready"
        before = Tree(self.git, ready.read_text() if ready.exists() else "HEAD")
        changes = before.changes(Tree(self.git, self.workspace.snapshot().tree))
        return {path: change.new for path, change in changes.items() if change.old}

    def discard(self) -> None:
        self._before_discard(self)
        for name in ("git", "workspace"):
            vars(self).pop(name, None)
        shutil.rmtree(self.place, ignore_errors=True)
        with self._repository.exclusively():
            self._repository.run("worktree", "remove", "-f", "-f", str(self.root), allow=(0, 128))


class Merger:
    """Methods block, and each is safe to repeat."""

    def __init__(self, git: Repository, checkout: Checkout) -> None:
        self._git, self._checkout = git, checkout

    def tip(self, branch: str) -> str:
        if (commit := self._git.commit(BRANCHES + branch)) is None:
            raise GitError(f"the branch {branch} is gone from {self._git.folder}. Make it again.")
        return commit

    def merge(self, onto: str, work: str, message: str, *, squash: bool = False) -> tuple[str, str]:
        """Give the commit that holds both, and its tree. A squash has `onto` as its only parent."""
        self._checkout.make(onto)
        git = self._checkout.git
        merged = git.run(
            *("merge", "--ff", "--no-edit", "--no-gpg-sign", "-m", message, work),
            settings=[*MERGE_SETTINGS, *git.missing_identity()],
            allow=(0, 1),
        )
        if merged.returncode and (conflicts := git.differing("--diff-filter=U")):
            raise Conflict(listed(sorted(conflicts)))
        if merged.returncode:
            raise git.failure("merge", merged.stderr)
        self._checkout.include(onto)
        commit, tree = git.words("rev-parse", "HEAD", "HEAD^{tree}")
        if tree == git.tree_of(onto) and (squash or commit != git.commit(work)):
            git.run("update-ref", "HEAD", commit := onto)  # It has the work, as after a squash.
        elif squash:
            commit = git.signed(git.commit_tree(tree, message, onto))
            git.run("update-ref", "HEAD", commit)
        elif commit not in (onto, git.commit(work)) and (signed := git.signed(commit)) != commit:
            git.run("update-ref", "HEAD", commit := signed)
        return commit, tree

    def checked_out(self, branch: str) -> Path | None:
        with self._git.exclusively():
            listing = self._git.run("worktree", "list", "--porcelain").stdout
        for entry in listing.split(b"\n\n"):
            lines = os.fsdecode(entry).split("\n")
            if f"branch {BRANCHES}{branch}" in lines:
                return Path(lines[0].removeprefix("worktree "))
        return None

    def require_room(self, branch: str, onto: str, commit: str) -> None:
        """Refuse to overwrite uncommitted edits. Git alone would restore a deleted file."""
        if folder := self.checked_out(branch):
            git = self._git.at(folder)
            if git.merging() or git.differing("--diff-filter=U"):
                raise GitError(f"a merge is under way in {folder}. Finish or abort it first.")
            edited = git.differing("HEAD") | git.differing("--cached")
            added = git.differing("--diff-filter=A", onto, commit)
            edited |= {path for path in added if Disk(folder).read(unspell(path), limit=0)}
            if clash := edited & git.differing(onto, commit):
                raise GitError(
                    f"the merge would overwrite uncommitted edits to {listed(sorted(clash))} "
                    f"in {folder}. Commit or stash them first."
                )

    def land(self, branch: str, onto: str, commit: str) -> bool:
        """Whether the branch now holds the commit. It does not if it has moved away from `onto`."""
        with self._git.exclusively("refs"):  # Or two promotions would meet in git's own locks.
            return self._land(branch, onto, commit)

    def _land(self, branch: str, onto: str, commit: str) -> bool:
        if (tip := self.tip(branch)) != onto or onto == commit:
            return self._git.is_ancestor(commit, tip)
        self.require_room(branch, onto, commit)
        if folder := self.checked_out(branch):
            self._git.at(folder).run(
                *("merge", "--ff-only", "--no-overwrite-ignore", "--no-autostash", commit),
                settings=[f"branch.{branch}.mergeOptions="],
            )
        else:  # Unlike update-ref, this refuses a branch that is being rebased.
            refspec = f"{commit}:{BRANCHES}{branch}"
            self._git.run("fetch", "--no-write-fetch-head", "--no-recurse-submodules", ".", refspec)
        return True


class Conflict(Exception):
    """A merge conflict. The message lists the files."""
