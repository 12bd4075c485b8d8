"""A branch on a remote: fetching it, and moving it forward. Nothing here can force a push."""

import os
import re
from collections.abc import Mapping

from treadle.adapters.git import lfs
from treadle.adapters.git.git import BRANCHES, GitError, text
from treadle.adapters.git.repository import Repository
from treadle.text.git import fetched_ref, private_ref, with_git_settings

NOWHERE = "push-disabled-by-treadle://"

TRIAL_SECONDS = 60.0  # For a push that sends nothing.
MAX_FETCHES = 8  # Another git is in the way for only a moment, so this many means damage.

# A fetch reads every worktree's record, which may be half written, and may meet another's ref lock.
_COLLISION = re.compile(rb"worktrees/|cannot lock ref")


class Remote:
    """Methods block. The repository's environment carries any credentials."""

    def __init__(self, repository: Repository, name: str) -> None:
        self._git, self.name = repository, name
        self._no_mirror = [f"remote.{name}.mirror=false"]

    @classmethod
    def of(cls, repository: Repository, branch: str) -> "Remote":
        """The one that `git push` would choose."""
        known = repository.words("remote")
        keys = f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote"
        for name in (*map(repository.setting, keys), "origin", *(known if len(known) == 1 else ())):
            if name in known:
                return cls(repository, name)
            if ":" in name or "/" in name:  # An address, as `gh pr checkout` leaves for a fork.
                return cls._at(repository, name, branch)
        raise GitError(
            f"{branch} has no remote in {repository.folder}. "
            f"Add one, and push: git push --set-upstream origin {branch}"
        )

    @classmethod
    def _at(cls, repository: Repository, url: str, branch: str) -> "Remote":
        for remote in cls.every(repository):
            if remote.url().removesuffix(".git") == url.removesuffix(".git"):
                return remote
        raise GitError(  # The address may hold a password.
            f"{branch} is pushed to an address that no remote has, such as a fork's. Add one: "
            f"git remote add fork URL && git config branch.{branch}.pushRemote fork"
        )

    @classmethod
    def every(cls, repository: Repository) -> list["Remote"]:
        return [cls(repository, name) for name in repository.words("remote")]

    def url(self) -> str:
        return text(self._git.run("config", f"remote.{self.name}.url").stdout).strip()

    def push_url(self) -> str:
        return self._git.setting(f"remote.{self.name}.pushurl") or self.url()

    def tips(self, *refs: str) -> dict[str, str]:
        """The commit of each branch, or of these alone, as the remote has them now."""
        words = self._git.words("ls-remote", "--heads", "--", self.name, *refs)
        return dict(zip(words[1::2], words[::2], strict=True))

    def has(self, commit: str, tips: Mapping[str, str]) -> bool:
        """Whether a branch there holds the commit. Only if in doubt is anything fetched."""
        if commit in tips.values():
            return True
        seen = self.fetch_branches()
        holders = self._git.refs(f"--contains={commit}", seen)
        return any(BRANCHES + ref.removeprefix(seen) in tips for ref in holders)

    def fetch(self, branch: str, ref: str) -> None:
        self.fetch_ref(BRANCHES + branch, ref)

    def fetch_tip(self, branch: str, track: str) -> str:
        self.fetch(branch, fetched := fetched_ref(track))
        commit = self._git.commit(fetched)
        assert commit
        return commit

    def fetch_branches(self) -> str:
        """Give their prefix. Tracks share them, and take turns under a lock of their own."""
        prefix = private_ref("remotes", f"{self.name}/")
        with self._git.exclusively("objects"):
            self.fetch("*", f"{prefix}*")
        return prefix

    def fetch_ref(self, theirs: str, ours: str) -> None:
        """Into a private ref alone. A person's `--force-with-lease` relies on their own."""
        options = "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune"
        refspec = f"+{theirs}:{ours}"
        command = "fetch", "--quiet", *options, "--refmap=", "--", self.name, refspec
        for _ in range(MAX_FETCHES):
            done = self._git.run(*command, allow=(0, 1, 128))
            if not done.returncode:
                if "*" not in ours:
                    self.fetch_large_files(ours)
                return
            if not _COLLISION.search(done.stderr):
                break
            with self._git.exclusively():
                pass  # Only to wait. If a fetch held it, a silent server would stall every track.
        raise self._git.failure("fetch", done.stderr or b"exit %d" % done.returncode)

    def fetch_large_files(self, commit: str) -> None:
        lfs.download(self._git, self.name, commit)

    def push(self, commit: str, branch: str) -> None:
        for step in self._steps(commit, BRANCHES + branch):
            self._git.run(*step, settings=self._no_mirror)

    def push_commands(self, commit: str, ref: str) -> list[list[str]]:
        """For a push that a keeper is to run. Each must succeed before the next."""
        return [[*self._git.command(self._no_mirror), *step] for step in self._steps(commit, ref)]

    def require_push(self, commit: str) -> None:
        """Raise GitError if work on this commit could not be committed and pushed. Nothing is sent.

        Only git's own server says whether a token may write. It applies no branch's rules here.
        """
        self._git.require_version()
        self._git.require_signer()
        lfs.require_if_used(self._git, commit)
        trial = self._pushing(commit, private_ref("trial", os.urandom(4).hex()), "--dry-run")
        try:
            self._git.run(*trial, settings=self._no_mirror, seconds=TRIAL_SECONDS)
        except GitError as error:
            raise type(error)(
                f"a push to {self.name} would fail. Check its address, and that the credential "
                f"may write to it (on GitHub, to Contents).\n{error}"
            ) from None

    def _steps(self, commit: str, ref: str) -> list[tuple[str, ...]]:
        """Large files go first, so that no commit on the remote points to one that it lacks."""
        theirs = f"--remotes={self.name}", f"--glob={private_ref('remotes', self.name)}/*"
        uploads = lfs.uploads(self._git, self.name, [commit, "--not", *theirs])
        return [*uploads, self._pushing(commit, ref)]

    def _pushing(self, commit: str, ref: str, *more: str) -> tuple[str, ...]:
        options = "--quiet", "--no-follow-tags", "--no-recurse-submodules", "--no-signed"
        return "push", *options, *more, "--", self.name, f"{commit}:{ref}"


def without_push(environment: Mapping[str, str], remote: str) -> dict[str, str]:
    """Git fails to push to the remote or over a network. A test's scratch repositories work."""
    settings = [
        (f"remote.{remote}.pushurl", NOWHERE),
        (f"remote.{remote}.receivepack", "false"),  # These two stop a `pushurl` of the person's.
        ("credential.helper", ""),
        *((f"url.{NOWHERE}.pushInsteadOf", start) for start in ("https://", "ssh://", "git@")),
    ]
    return with_git_settings(environment, settings)
