"""Merging in a checkout of Treadle's own, and then moving a branch forward to the result.

The person's branch and files see only a fast-forward, which git does whole or refuses.
"""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from treadle.text.excerpts import listed
from treadle.workspace.git import GitError
from treadle.workspace.repository import BRANCHES, Repository


class Merger:
    """Methods block, and each is safe to repeat."""

    def __init__(self, repository: Path, checkout: Path, environment: Mapping[str, str]) -> None:
        self._git = Repository(repository, environment)
        self.checkout = checkout

    def tip(self, branch: str) -> str:
        if (commit := self._git.commit(BRANCHES + branch)) is None:
            raise GitError(f"the branch {branch} is gone from {self._git.folder}. Make it again.")
        return commit

    def merge(self, onto: str, work: str, message: str) -> tuple[str, str]:
        """Give the commit that holds both, and its tree."""
        self.discard()
        with self._git.exclusively():
            self._git.run("worktree", "add", "--detach", "--no-checkout", str(self.checkout), onto)
        git = Repository(self.checkout, self._git.environment)
        git.run("reset", "--quiet", "--hard", "--no-recurse-submodules")
        merged = git.run(
            *("merge", "--ff", "--no-edit", "--no-gpg-sign", "-m", message, work),
            settings=[*git.missing_identity(), "rerere.enabled=false"],
            allow=(0, 1),
        )
        if merged.returncode and (conflicts := git.differing("--diff-filter=U")):
            raise Conflict(listed(sorted(conflicts)))
        if merged.returncode:
            raise git.failure("merge", merged.stderr)
        commit, tree = git.words("rev-parse", "HEAD", "HEAD^{tree}")
        return commit, tree

    def discard(self) -> None:
        shutil.rmtree(self.checkout, ignore_errors=True)
        with self._git.exclusively():
            self._git.run("worktree", "remove", "-f", "-f", str(self.checkout), allow=(0, 128))

    def checked_out(self, branch: str) -> Path | None:
        with self._git.exclusively():
            listing = self._git.run("worktree", "list", "--porcelain").stdout
        for entry in listing.split(b"\n\n"):
            lines = os.fsdecode(entry).split("\n")
            if f"branch {BRANCHES}{branch}" in lines:
                return Path(lines[0].removeprefix("worktree "))
        return None

    def require_room(self, branch: str, onto: str, commit: str) -> None:
        """Git alone would bring back a file that the person has deleted."""
        if folder := self.checked_out(branch):
            git = Repository(folder, self._git.environment)
            edited = git.differing("HEAD") | git.differing("--cached")
            if clash := edited & git.differing(onto, commit):
                raise GitError(
                    f"the merge would overwrite uncommitted edits to {listed(sorted(clash))} "
                    f"in {folder}. Commit or stash them first."
                )

    def land(self, branch: str, onto: str, commit: str) -> bool:
        """Whether the branch now holds the commit. It does not if it has moved away from `onto`."""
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
    """Names the files."""
