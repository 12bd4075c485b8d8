"""Starting a track on no machine, for any daemon to claim."""

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from treadle.actors.settings import Assignment, Push, Settings, Source
from treadle.adapters.git.checkpoints import shareable
from treadle.adapters.git.remotes import Remote
from treadle.adapters.git.repository import BRANCHES, Repository
from treadle.errors import TreadleError


def offered(
    assignment: Assignment, remote: Remote, push: Push | None, github: str | None = None
) -> Assignment:
    """The same assignment, on no machine yet."""
    url = shareable(remote.url(), Path(assignment.repository))
    source = Source(url, remote.name, assignment.repository, push, github)
    return replace(assignment, anywhere=source, machine=None)


def offer(
    assignment: Assignment, settings: Settings, repository: Repository, *, push: bool
) -> Assignment:
    """For `run --anywhere`, once it is known that another machine could begin the track."""
    assert assignment.worktree
    if settings.copy:
        raise TreadleError(
            "--copy takes files from this machine, which another would lack. "
            "Have --setup make them, or leave out --anywhere."
        )
    base = assignment.worktree.base
    remote = Remote.of(repository, assignment.worktree.base_branch or "HEAD")
    tips = remote.tips()
    if not remote.has(base, tips):
        raise TreadleError(
            f"the remote {remote.name} lacks the commit {base[:8]}, so no other machine could "
            "start from it. Push it, or choose another with --base."
        )
    if push and f"{BRANCHES}{assignment.branch}" in tips:
        raise TreadleError(
            f"the remote {remote.name} has a branch {assignment.branch} already. "
            "Choose another --name."
        )
    return offered(assignment, remote, "branch" if push else None)


def implied(flags: Mapping[str, object], *, anywhere: bool, push: bool) -> Mapping[str, object]:
    """The flags of a `run`, with those that `--anywhere` stands for."""
    if push and not anywhere:
        raise TreadleError("--push is for a track that is started with --anywhere.")
    needed = ("worktree", "detach") if anywhere else ()
    if denied := [key for key in needed if flags.get(key) is False]:
        raise TreadleError(f"--anywhere needs a worktree and a daemon. Leave out --no-{denied[0]}.")
    return {**flags, **dict.fromkeys(needed, True)}


def require_own_repository(assignment: Assignment, doing: str) -> None:
    """For a command that works in the repository in which a track was started."""
    if source := assignment.anywhere:
        place = source.remote if source.push else assignment.repository
        raise TreadleError(
            f"{assignment.name} works in a clone of Treadle's own, so you cannot {doing}. "
            f"To get its work: git fetch {place} {assignment.branch}"
        )
