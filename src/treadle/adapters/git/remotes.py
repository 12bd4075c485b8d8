"""A branch on a remote: fetching it, and moving it forward. Nothing here can force a push."""

import re
from collections.abc import Mapping

from treadle.adapters.git.git import GitError, text
from treadle.adapters.git.repository import BRANCHES, Repository
from treadle.text.git import private_ref, with_git_settings

NOWHERE = "push-disabled-by-treadle://"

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
        raise GitError(
            f"{branch} has no remote in {repository.folder}. "
            f"Add one, and push: git push --set-upstream origin {branch}"
        )

    def url(self) -> str:
        return text(self._git.run("config", f"remote.{self.name}.url").stdout).strip()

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
                return
            if not _COLLISION.search(done.stderr):
                break
            with self._git.exclusively():
                pass  # Only to wait. If a fetch held it, a silent server would stall every track.
        raise self._git.failure("fetch", done.stderr or b"exit %d" % done.returncode)

    def push(self, commit: str, branch: str) -> None:
        self._git.run(*self._pushing(commit, BRANCHES + branch), settings=self._no_mirror)

    def push_command(self, commit: str, ref: str) -> list[str]:
        """For a push that a keeper is to run."""
        return [*self._git.command(self._no_mirror), *self._pushing(commit, ref)]

    def _pushing(self, commit: str, ref: str) -> tuple[str, ...]:
        options = "--quiet", "--no-follow-tags", "--no-recurse-submodules", "--no-signed"
        return "push", *options, "--", self.name, f"{commit}:{ref}"


def fetched_ref(track: str) -> str:
    """Where the remote's branch is fetched to for a track."""
    return private_ref(track, "fetched")


def without_push(environment: Mapping[str, str], remote: str) -> dict[str, str]:
    """Git fails to push to the remote or over a network. A test's scratch repositories work."""
    settings = [
        (f"remote.{remote}.pushurl", NOWHERE),
        (f"remote.{remote}.receivepack", "false"),  # These two stop a `pushurl` of the person's.
        ("credential.helper", ""),
        *((f"url.{NOWHERE}.pushInsteadOf", start) for start in ("https://", "ssh://", "git@")),
    ]
    return with_git_settings(environment, settings)
