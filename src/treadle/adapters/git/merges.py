"""Merging in a checkout of Treadle's own, and then moving a branch forward to the result.

The person's branch and files see only a fast-forward, which git does whole or refuses.
"""

import os
from pathlib import Path

from treadle.adapters.git.checkouts import Checkout
from treadle.adapters.git.disk import Disk
from treadle.adapters.git.git import GitError
from treadle.adapters.git.paths import unspell
from treadle.adapters.git.repository import BRANCHES, Repository
from treadle.adapters.git.trees import AS_STORED
from treadle.text.excerpts import listed


class Merger:
    """Methods block, and each is safe to repeat."""

    def __init__(self, git: Repository, checkout: Checkout) -> None:
        self._git, self._checkout = git, checkout

    def tip(self, branch: str) -> str:
        if (commit := self._git.commit(BRANCHES + branch)) is None:
            raise GitError(f"the branch {branch} is gone from {self._git.folder}. Make it again.")
        return commit

    def merge(self, onto: str, work: str, message: str) -> tuple[str, str]:
        """Give the commit that holds both, and its tree."""
        self._checkout.make(onto)
        git = self._checkout.git
        merged = git.run(
            *("merge", "--ff", "--no-edit", "--no-gpg-sign", "-m", message, work),
            settings=[*git.missing_identity(), "rerere.enabled=false", *AS_STORED],
            allow=(0, 1),
        )
        if merged.returncode and (conflicts := git.differing("--diff-filter=U")):
            raise Conflict(listed(sorted(conflicts)))
        if merged.returncode:
            raise git.failure("merge", merged.stderr)
        self._checkout.include(onto)
        commit, tree = git.words("rev-parse", "HEAD", "HEAD^{tree}")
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
            git = Repository(folder, self._git.environment)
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
            Repository(folder, self._git.environment).run(
                *("merge", "--ff-only", "--no-overwrite-ignore", "--no-autostash", commit),
                settings=[f"branch.{branch}.mergeOptions="],
            )
        else:  # Unlike update-ref, this refuses a branch that is being rebased.
            refspec = f"{commit}:{BRANCHES}{branch}"
            self._git.run("fetch", "--no-write-fetch-head", "--no-recurse-submodules", ".", refspec)
        return True


class Conflict(Exception):
    """A merge conflict. The message lists the files."""
