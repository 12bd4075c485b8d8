"""Pushing a track's branch and opening its pull request, for `pr` and for a watch alike."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

from msgspec.structs import replace
from trio.to_thread import run_sync

from treadle.actors.commit_messages import title_of_all
from treadle.actors.settings import Assignment
from treadle.actors.track.messages import PullOpened
from treadle.actors.track.pending import OpenPull
from treadle.actors.track.state import Track
from treadle.actors.track.values import PublishedPull
from treadle.actors.watch.events import Pull
from treadle.adapters.git.git import GitError, text
from treadle.adapters.git.remotes import Remote
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.upstream import PublishedBranch
from treadle.adapters.github import pulls
from treadle.adapters.github.addresses import chosen_repository
from treadle.adapters.github.pulls import Proposal
from treadle.adapters.github.pushing import fork_at, merge_problem, push_problem
from treadle.adapters.github.repositories import GitHubRepository, connect, for_transfer
from treadle.app import environments
from treadle.app.history.summaries import read_summary
from treadle.app.inspection import flaws, own_task
from treadle.app.repair_policy import RepairTerms, ask_github
from treadle.app.tracks import Tracks
from treadle.app.worktrees import linked_tree
from treadle.engine.failures import retry
from treadle.errors import Refusal, TreadleError
from treadle.text.shorten import clip
from treadle.views.summary import Summary
from treadle.views.summary_text import summary_markdown

RETRY_SECONDS = (1, 3, 10, 20)  # A person may be waiting, and can have it tried again.
TEMPLATE_FOLDERS = (".github/", "", "docs/")  # Where GitHub looks, in its order.
TEMPLATE_NAMES = ("pull_request_template.md", "pull_request_template.txt")
MAX_TEMPLATE = 10_000


class Pulls(Protocol):
    """A repository's pull requests. A write that raises may have happened all the same."""

    async def tip(self, branch: str) -> str | None: ...

    async def status(self, number: int) -> Pull:
        """A pull request, with the state of its CI and whether it conflicts."""

    async def find(self, branch: str, commit: str) -> Pull | None:
        """The branch's pull request that is open, or was closed at this commit."""

    async def propose(self, proposal: Proposal) -> Pull:
        """Open a pull request. Call `find` first, and again before any retry."""

    async def update(self, number: int, proposal: Proposal) -> None:
        """Bring Treadle's part of a pull request's description up to date."""


class PullBranch(Protocol):
    """A branch that people may push to as well. Each method is safe to repeat."""

    async def tip(self) -> str: ...

    async def changes_anything(self) -> bool: ...

    async def push(self, *, exists: bool) -> None:
        """Fast-forward the remote's branch, unless it is ahead. Raises GitError if they diverge."""

    async def mark_published(self, commit: str) -> None: ...


async def publish(
    github: Pulls, branch: PullBranch, proposal: Proposal, known: Pull | None = None
) -> Pull | None:
    """Safe to repeat. None if there is no pull request, and nothing to propose."""
    pull, tip = known, await branch.tip()
    if not pull and not await branch.changes_anything():
        return None
    pull = pull or await github.find(proposal.head, tip)
    if pull and pull.state != "open":
        return pull
    if (theirs := await github.tip(proposal.head)) != tip:
        await branch.push(exists=theirs is not None)
    await branch.mark_published(tip)
    if pull is None:
        return await github.propose(proposal)
    await github.update(pull.number, proposal)
    return await github.status(pull.number)


class RealPulls:
    def __init__(self, github: GitHubRepository, fork: str, ignored_checks: Sequence[str]) -> None:
        self._github, self._fork, self._ignored_checks = github, fork, ignored_checks
        self._pushed = github._replace(name=fork or github.name)

    async def tip(self, branch: str) -> str | None:
        return await self._pushed.tip(branch)

    async def status(self, number: int) -> Pull:
        return await pulls.status(self._github, number, self._ignored_checks, self._pushed)

    async def find(self, branch: str, commit: str) -> Pull | None:
        return await pulls.find(self._github, branch, commit, self._fork)

    async def propose(self, proposal: Proposal) -> Pull:
        return await pulls.propose(self._github, proposal, self._fork)

    async def update(self, number: int, proposal: Proposal) -> None:
        await pulls.update(self._github, number, proposal)


Transfer = Callable[[Callable[[Remote], object]], Awaitable[None]]
"""Runs a blocking fetch or push on the remote that has the branch."""


async def transfer(
    github: GitHubRepository, git: Repository, remote: str, step: Callable[[Remote], object]
) -> None:
    signed_in = Repository(git.folder, await for_transfer(github, git.environment))
    await run_sync(step, Remote(signed_in, remote))


class RealPullBranch:
    def __init__(self, track: Track, environment: Mapping[str, str], transfer: Transfer) -> None:
        self._track, self._tree = track, linked_tree(track.assignment, environment)
        self._git, self._transfer = self._tree.repository, transfer
        worktree = track.assignment.worktree
        assert worktree
        self._base = worktree.base

    async def tip(self) -> str:
        return await run_sync(self._tip)

    async def changes_anything(self) -> bool:
        return bool(await run_sync(self._git.differing, self._base, await self.tip()))

    async def push(self, *, exists: bool) -> None:
        await self._transfer(partial(self._push, exists=exists))

    async def mark_published(self, commit: str) -> None:
        await run_sync(lambda: PublishedBranch(self._git, self._track).publish(commit))

    def _tip(self) -> str:
        return self._tree.require_tip()

    def _push(self, remote: Remote, *, exists: bool) -> None:
        """Nothing is merged here, since no check would have run on the result."""
        ours, name = self._tip(), self._tree.branch
        theirs = remote.fetch_tip(name, self._track.name) if exists else None
        if theirs is None or self._git.is_ancestor(theirs, ours):
            remote.push(ours, name)
        elif not self._git.is_ancestor(ours, theirs):
            raise GitError(
                f"somebody else has pushed to {name}. Take their commits in, then approve: "
                f"git -C {self._tree.root} pull --no-rebase {remote.name} {name}"
            )


# `pr` and `run --pr`


class Destination(NamedTuple):
    git: Repository
    remote: str
    github: GitHubRepository
    fork: str
    """The repository that the remote is, if that is not the one with the pull request."""
    base: str


async def destination_of(
    assignment: Assignment, named: str | None, environment: Mapping[str, str]
) -> Destination:
    """The base is the branch that the track started from, if GitHub has that."""
    git, worktree = Repository(Path(assignment.repository), environment), assignment.worktree
    assert worktree
    base = worktree.base_branch
    remote = await run_sync(Remote.of, git, base or "HEAD")
    name = chosen_repository(named, remote.url, environment)
    github, fork = await connect(environment, name), await fork_at(remote, name, environment)
    if not (base and await github.tip(base)):
        base = (await github.facts()).default_branch
    return Destination(git, remote.name, github, fork or "", base)


async def vet(
    assignment: Assignment, named: str | None, environment: Mapping[str, str]
) -> tuple[str, ...]:
    """Raise if the branch could not be pushed, and give any warnings."""
    git, remote, github, fork, base = await destination_of(assignment, named, environment)
    assert assignment.worktree
    assert assignment.branch
    pushed, branch = github._replace(name=fork or github.name), assignment.branch
    is_new = await pushed.tip(branch) is None
    if problem := await push_problem(pushed, git, remote, base, branch, new=is_new):
        raise TreadleError(problem)
    warnings = [await merge_problem(github, git, base)]
    if ahead := await run_sync(
        git.words, "rev-list", assignment.worktree.base, "--not", "--remotes"
    ):
        count = f"{len(ahead)} of your commits" if len(ahead) > 1 else "a commit of yours"
        warnings.append(f"the pull request will also hold {count} that no remote has yet.")
    return tuple(filter(None, warnings))


async def open_pull(
    tracks: Tracks, track: Track, effect: OpenPull, environment: Mapping[str, str]
) -> PullOpened:
    terms, assignment = effect.terms, track.assignment
    summary = read_summary(tracks, track.name)

    async def attempt() -> PublishedPull | None:
        git, remote, github, fork, base = await destination_of(
            assignment, terms.github, environment
        )
        branch = RealPullBranch(track, environment, partial(transfer, github, git, remote))
        tip = await branch.tip()
        title, template = await run_sync(inspect, track, git, tip)
        told = as_of(summary, track, await run_sync(git.tree_of, tip))
        body = summary_markdown(told, draft=terms.draft)
        draft = terms.draft or not told.status.verified
        proposal = Proposal(assignment.branch or "", base, title, body, draft, template)
        ignored = track.repairs.policy.ignored_checks if track.repairs.policy else ()
        if (pull := await publish(RealPulls(github, fork, ignored), branch, proposal)) is None:
            return None
        is_draft = pull.state == "open" and pull.draft
        return PublishedPull(
            github.name, pull.number, pull.url, tip, "draft" if is_draft else pull.state
        )

    pull = await retry(attempt, RETRY_SECONDS)
    if not (terms.repair and pull and pull.state in ("open", "draft")):
        return PullOpened(effect.key, pull)
    git = Repository(Path(assignment.repository), environment)
    asking = partial(
        ask_github, git, assignment.branch or "", RepairTerms(push=True, github=pull.github)
    )
    try:
        allowed = await retry(asking, RETRY_SECONDS)
    except TreadleError as error:
        return PullOpened(effect.key, pull, no_repair=str(error))
    if not track.settings.detach:
        await run_sync(environments.save, tracks.home, assignment, environment)
    return PullOpened(effect.key, pull, allowed.policy)


def as_of(summary: Summary, track: Track, tree: str) -> Summary:
    """The checks vouch for one tree, and a person may have committed another since."""
    if not summary.status.verified or tree == track.work.tree:
        return summary
    reason = "its branch has changed since Treadle ran the checks"
    status = replace(summary.status, verified=False, reason=reason, checks=(), review=None)
    return replace(summary, status=status)


def inspect(track: Track, git: Repository, tip: str) -> tuple[str, str]:
    """Give the title and the repository's template, if the commits are fit to be pushed."""
    assignment = track.assignment
    assert assignment.worktree
    base = assignment.worktree.base
    if flaw := next(flaws(track, git, tip, base, pushing=True), None):
        raise Refusal(f"{assignment.branch} {flaw}. Fix that, and try again.")
    subjects = [message.partition("\n")[0] for message in git.own_messages(base, tip)]
    return title_of_all(assignment.commit_style, own_task(track), subjects), template_in(git, base)


def template_in(git: Repository, commit: str) -> str:
    listing = git.run("ls-tree", "-z", "--name-only", commit, "--", ".", ".github/", "docs/")
    files = {path.lower(): path for path in text(listing.stdout).split("\0")}
    for wanted in (folder + name for folder in TEMPLATE_FOLDERS for name in TEMPLATE_NAMES):
        if path := files.get(wanted):
            data = git.run("cat-file", "blob", f"{commit}:{path}", allow=(0, 128)).stdout
            return clip(data.decode("utf-8-sig", "replace"), MAX_TEMPLATE).strip()
    return ""
