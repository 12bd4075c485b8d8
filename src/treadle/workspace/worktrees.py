"""A track's own branch and linked worktree: making them, and removing them once they are spare.

A worktree is checked out under a draft name and renamed into place, so one that stands is whole.
"""

import fcntl
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from treadle.workspace import paths
from treadle.workspace.disk import DRAFT, Disk
from treadle.workspace.git import Git, GitError, text

BRANCHES = "refs/heads/"


class Repository(Git):
    """The work tree in which a person typed the command."""

    def commit(self, revision: str) -> str | None:
        asked = ("--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        return text(self.run("rev-parse", *asked, allow=(0, 1, 128)).stdout).strip() or None

    def refs(self, *selection: str) -> list[str]:
        return text(self.run("for-each-ref", "--format=%(refname)", *selection).stdout).split()

    def is_ancestor(self, commit: str, of: str) -> bool:
        return not self.run("merge-base", "--is-ancestor", commit, of, allow=(0, 1)).returncode

    def local_branch(self, revision: str) -> str | None:
        """The branch that a revision names, or that tracks it, or the current one if it has it."""
        named = self.run("rev-parse", "--verify", "--symbolic-full-name", revision).stdout
        if (ref := text(named).strip()).startswith(BRANCHES):
            return ref.removeprefix(BRANCHES)
        listing = self.run("for-each-ref", "--format=%(refname) %(upstream)", BRANCHES).stdout
        upstreams = (line.split(" ") for line in text(listing).splitlines())
        tracking = [name.removeprefix(BRANCHES) for name, up in upstreams if ref and up == ref]
        current = self.head().branch
        if tracking:
            return current if current in tracking else tracking[0]
        holders = self.refs(f"--contains={revision}", BRANCHES)
        return current if f"{BRANCHES}{current}" in holders else None

    def can_branch(self, name: str) -> bool:
        """Whether the name is valid and free. Git cannot have both `a` and `a/b`."""
        wanted = f"{BRANCHES}{name}/"
        if (
            name.startswith("-")
            or self.run("check-ref-format", wanted[:-1], allow=(0, 1)).returncode
        ):
            return False
        existing = (f"{ref}/" for ref in self.refs(BRANCHES))
        return not any(ref.startswith(wanted) or wanted.startswith(ref) for ref in existing)

    def holds(self, commit: str, path: str) -> bool:
        """Whether a commit has this path, which is relative to the folder."""
        return not self.run("cat-file", "-e", f"{commit}:./{path}", allow=(0, 128)).returncode

    def differs(self, commit: str, path: str) -> bool:
        compared = ("--quiet", "--no-ext-diff", commit, "--", f":(literal){path}")
        return not self.holds(commit, path) or bool(
            self.run("diff", *compared, allow=(0, 1)).returncode
        )

    def untracked(self, globs: Sequence[str]) -> list[str]:
        """Files that match, or lie in a folder that does, whether ignored or not. From the root."""
        specs = [f":(glob){glob.rstrip('/')}{within}" for glob in globs for within in ("", "/**")]
        if not specs:
            return []
        listing = self.run("ls-files", "-z", "--others", "--full-name", "--", *specs).stdout
        return [os.fsdecode(path) for path in paths.split(listing) if not path.endswith(b"/")]

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        """Git dies on reading the record of a worktree that another git is still writing."""
        descriptor = os.open(self.common_folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


class LinkedTree:
    """Every method blocks, and is safe to repeat after a kill."""

    def __init__(
        self, repository: Path, root: Path, branch: str, environment: Mapping[str, str]
    ) -> None:
        self.repository = Repository(repository, environment)
        self.root, self.branch = root, branch
        self._ref = f"{BRANCHES}{branch}"
        self._last_tip = f"refs/treadle/{root.name}/tip"
        """Where the branch was when it was deleted, should the track be woken."""

    @property
    def git(self) -> Git:
        return Git(self.root, self.repository.environment)

    @property
    def stands(self) -> bool:
        return (self.root / ".git").is_file()

    @property
    def readiness(self) -> Path:
        """Exists once the set-up has passed, and goes with the worktree."""
        return self.git.own_folder / "treadle-ready"

    def tip(self) -> str | None:
        return self.repository.commit(self._ref) or self.repository.commit(self._last_tip)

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
        drafted = Git(draft, repository.environment)
        drafted.run("reset", "--quiet", "--hard", "--no-recurse-submodules")
        with repository.exclusively():
            if self.root.exists() and any(self.root.iterdir()):  # Written since it was deleted.
                self.root.rename(self._beside("rescued"))
            (drafted.own_folder / "gitdir").write_bytes(bytes(self.root / ".git") + b"\n")
            draft.rename(self.root)

    def copy(self, files: Sequence[str]) -> None:
        """Bring files from the repository, but never over one that is here or through a link."""
        disk = Disk(self.root)
        for path in files:
            if not disk.mode(path) and not disk.obstacles(path):
                draft = (self.root / path).with_name(DRAFT)
                draft.parent.mkdir(parents=True, exist_ok=True)
                draft.unlink(missing_ok=True)
                shutil.copy2(self.repository.folder / path, draft, follow_symlinks=False)
                draft.rename(self.root / path)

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
