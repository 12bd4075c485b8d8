"""Giving a track a worktree: choosing its branch and base, and finding its folders."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from treadle.actors.plans import Plan
from treadle.actors.settings import Assignment, Worktree
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.worktrees import LinkedTree
from treadle.adapters.home import WORKTREES, Home
from treadle.errors import TreadleError

BRANCH_PREFIX = "treadle/"
FLAGS = ("base", "copy", "setup", "teardown")
"""Those that mean nothing without a worktree."""


def linked_tree(assignment: Assignment, environment: Mapping[str, str]) -> LinkedTree:
    assert assignment.worktree
    assert assignment.branch
    repository, root = Path(assignment.repository), Path(assignment.workspace)
    return LinkedTree(repository, root, assignment.branch, environment)


def merge_checkout(home: Home, assignment: Assignment, lane: int = 0) -> Path:
    """Where a promotion makes and checks its merge. The lanes of a plan's queue count from 1."""
    return home.worktree(f"{assignment.id}.merge" + f"-{lane}" * bool(lane))


def lane_checkouts(home: Home, assignment: Assignment) -> list[Path]:
    return sorted(home.glob(f"{WORKTREES}/{assignment.id}.merge-*"))


def check_checkout(home: Home, assignment: Assignment) -> Path:
    """Where a claim is checked, if it needs a fresh checkout."""
    return home.worktree(f"{assignment.id}.check")


def worktree_missing(assignment: Assignment) -> bool:
    """Whether it has a worktree that is yet to be made, or was removed."""
    return bool(assignment.worktree) and not Path(assignment.workspace, ".git").is_file()


def with_existing_workspace(assignment: Assignment) -> Assignment:
    """For vetting, the repository stands in for a worktree that is absent."""
    workspace = assignment.repository if worktree_missing(assignment) else assignment.workspace
    return msgspec.structs.replace(assignment, workspace=workspace)


def refuse_flags(flags: Mapping[str, object]) -> None:
    if typed := [key for key in FLAGS if key in flags] or ["pr"] * bool(flags.get("pr")):
        raise TreadleError(f"--{typed[0]} is for a track that is started with --worktree.")


def ignored_flags(
    name: str, assignment: Assignment, flags: Mapping[str, object], repository: Repository
) -> tuple[str, ...]:
    """A warning, if a repeated command asks for another place to work or to start from."""
    worktree, base = assignment.worktree, flags.get("base")
    if flags.get("worktree", bool(worktree)) != bool(worktree) or (base and not worktree):
        kept = f"working in {assignment.workspace}"
    elif worktree and base and repository.commit(str(base)) != worktree.base:
        kept = f"its base {worktree.base[:8]}, which is not {base}"
    else:
        return ()
    return (f"{name} keeps {kept}. To start afresh, give a new --name.",)


def base_commit(repository: Repository, base: str) -> str:
    if commit := repository.commit(base):
        return commit
    raise TreadleError(
        f'--base "{base}" is no branch, tag or commit of {repository.folder}. '
        "Fetch it, or correct the name."
    )


def with_worktree(
    assignment: Assignment,
    home: Home,
    repository: Repository,
    base: str,
    branch: str | None,
    base_branch: str | None,
) -> Assignment:
    """The same assignment in a worktree of its own. Nothing is made yet."""
    commit = base_commit(repository, base)
    if assignment.subfolder and not repository.holds(commit, ""):
        raise TreadleError(
            f"{base} has no folder {assignment.subfolder}, so a worktree would lack it. "
            "Commit it, or run from another folder."
        )
    names = [branch] if branch else [BRANCH_PREFIX + assignment.name, f"treadle-{assignment.id}"]
    free = next(filter(repository.can_branch, names), None)
    if free is None:
        raise TreadleError(f'the branch name "{names[0]}" is taken or not valid. Choose another.')
    return msgspec.structs.replace(
        assignment,
        workspace=str(home.worktree(assignment.id)),
        branch=free,
        worktree=Worktree(
            assignment.workspace, commit, base_branch or repository.local_branch(base)
        ),
    )


def vet_plan(plan: Plan, repository: Repository, worktree: Worktree) -> None:
    """The contract is read here, and the agent is held to it there."""
    if repository.differs(worktree.base, plan.path):
        raise TreadleError(
            f"the plan {plan.path} is not as it is in {worktree.base[:8]}, where the worktree "
            "starts. Commit it first, with `git add --force` if git ignores it."
        )


def require_own_repository(assignment: Assignment, doing: str) -> None:
    """For a command that works in the repository in which a track was started."""
    if source := assignment.anywhere:
        place = source.remote if source.push else assignment.repository
        raise TreadleError(
            f"{assignment.name} works in a clone of Treadle's own, so you cannot {doing}. "
            f"To get its work: git fetch {place} {assignment.branch}"
        )
