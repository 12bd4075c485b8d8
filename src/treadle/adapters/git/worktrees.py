"""A track's own branch and linked worktree: making them, and removing them once they are spare.

A worktree is checked out under a draft name and renamed into place, so one that exists is complete.
"""

import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from treadle.actors.track.state import Track
from treadle.adapters.git.disk import DRAFT, Disk
from treadle.adapters.git.git import GitError
from treadle.adapters.git.relocation import relocate
from treadle.adapters.git.remotes import Remote
from treadle.adapters.git.repository import BRANCHES, Repository
from treadle.adapters.git.trees import AS_STORED
from treadle.adapters.git.upstream import Following
from treadle.text.git_names import private_ref


class LinkedTree:
    """Every method blocks, and is safe to repeat after a kill."""

    def __init__(
        self, repository: Path, root: Path, branch: str, environment: Mapping[str, str]
    ) -> None:
        self.repository = Repository(repository, environment)
        self.root, self.branch = root, branch
        self._ref = f"{BRANCHES}{branch}"
        self._last_tip = private_ref(root.name, "tip")
        """Where the branch was when it was deleted, should the track be woken."""

    @property
    def git(self) -> Repository:
        return Repository(self.root, self.repository.environment)

    @property
    def stands(self) -> bool:
        return (self.root / ".git").is_file()

    @property
    def readiness(self) -> Path:
        """Says what was copied and set up, once that has passed. It goes with the worktree."""
        return self.git.own_folder / "treadle-ready"

    def ready_since(self) -> int:
        """The first moment, by the file system's clock, that is after the set-up."""
        return self.readiness.stat().st_mtime_ns + 1 if self.readiness.exists() else 0

    def tip(self) -> str | None:
        return self.repository.commit(self._ref) or self.repository.commit(self._last_tip)

    def require_tip(self) -> str:
        if (tip := self.tip()) is None:
            raise GitError(f"the branch {self.branch} is gone from {self.repository.folder}.")
        return tip

    def take_in(self, remote: Remote, track: Track, base: str) -> None:
        """Bring the worktree to the remote's tip, unless it has that already."""
        theirs = remote.fetch_tip(self.branch, track.name)
        if not self.repository.is_ancestor(theirs, self.require_tip()):
            self.make(base)
            if obstacle := Following(self.git, track).go_to(theirs, base):
                raise GitError(obstacle)

    def make(self, base: str) -> None:
        if self.stands:
            return
        repository, draft = self.repository, self._beside("draft")
        self.root.parent.mkdir(0o700, parents=True, exist_ok=True)
        with repository.exclusively():
            self._forget()
            if not repository.commit(self._ref):
                # Unlike `git branch`, this sets no upstream, and so needs no lock on the config.
                repository.run("update-ref", self._ref, self.tip() or base, "")
            repository.run("worktree", "add", "--quiet", "--no-checkout", str(draft), self.branch)
        drafted = Repository(draft, repository.environment)
        drafted.run("reset", "--quiet", "--hard", "--no-recurse-submodules", settings=AS_STORED)
        with repository.exclusively():
            if self.root.exists() and any(self.root.iterdir()):  # Written since it was deleted.
                self.root.rename(self._beside("rescued"))
            (drafted.own_folder / "gitdir").write_bytes(bytes(self.root / ".git") + b"\n")
            draft.rename(self.root)

    def copy(self, files: Sequence[str]) -> None:
        """Bring files from the repository, but never over one that is here or through a link."""
        disk, source, usable = Disk(self.root), self.repository.folder, dict[str, bool]()
        for path in files:  # An environment has tens of thousands, so each folder is vetted once.
            folder = path.rpartition("/")[0]
            if folder not in usable:
                usable[folder] = not disk.obstacles(f"{folder}/{DRAFT}".lstrip("/"))
                if usable[folder]:
                    (self.root / folder).mkdir(parents=True, exist_ok=True)
                    (self.root / folder / DRAFT).unlink(missing_ok=True)
            if usable[folder] and not os.path.lexists(target := f"{self.root}/{path}"):
                draft = f"{self.root}/{folder}/{DRAFT}"
                shutil.copy2(f"{source}/{path}", draft, follow_symlinks=False)
                os.replace(draft, target)  # noqa: PTH105  A Path for each would double the time.
        relocate(self.repository.folder, self.root, files)

    def remove(self) -> None:
        """Remove the worktree, whatever it holds. The branch stays."""
        with self.repository.exclusively():
            if self.stands:
                self.root.rename(self._beside("draft"))
            self._forget()

    def delete_branch(self, tip: str) -> None:
        self.repository.run("update-ref", self._last_tip, tip)
        self.repository.run("branch", "--quiet", "-D", self.branch)

    def _beside(self, kind: str) -> Path:
        return self.root.with_name(f"{self.root.name}-{kind}-{os.urandom(4).hex()}")

    def _forget(self) -> None:
        """Drop drafts and git's records of them. `git worktree prune` would drop the user's too."""
        drafts = f"{self.root.name}-draft-*"
        for draft in self.root.parent.glob(drafts):
            shutil.rmtree(draft, ignore_errors=True)  # A dead host's git may still be filling it.
        for record in (self.repository.common_folder / "worktrees").glob(drafts):
            with suppress(FileNotFoundError):
                link = record / os.fsdecode((record / "gitdir").read_bytes().rstrip(b"\n"))
                if link.is_file() and not link.match(f"{drafts}/.git"):
                    raise GitError(f"the worktree {self.root} is now {link.parent}. Move it back.")
            shutil.rmtree(record, ignore_errors=True)
