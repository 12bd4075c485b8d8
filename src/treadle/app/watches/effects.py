"""Performing a watch's effects: scanning its board, and acting on each issue's track and branch."""

import os
import time
from collections.abc import Callable, Collection
from functools import partial
from typing import NoReturn, Protocol

import trio

from treadle.actors.outbox import Notified, Notify
from treadle.actors.settings import Assignment
from treadle.actors.track.actor import TRACK
from treadle.actors.track.messages import (
    EnableRepair,
    Merge,
    RequestRemoteTask,
    Restart,
    Resume,
    Say,
    Start,
)
from treadle.actors.track.state import Track
from treadle.actors.track.values import RemoteGitTask
from treadle.actors.watch import messages as m
from treadle.actors.watch.actor import WATCH
from treadle.actors.watch.events import IssueListing, IssueText, Pull, Remark, TrackProgress
from treadle.actors.watch.messages import NEVER_STARTED, Board, progress_of
from treadle.actors.watch.pending import (
    CleanUp,
    Fetch,
    Follow,
    Launch,
    OnTrack,
    Publish,
    Read,
    ScanBoard,
    launch_key,
)
from treadle.actors.watch.state import Watch
from treadle.adapters.git.git import GitError
from treadle.adapters.github import GitHubError
from treadle.adapters.github.pulls import Proposal
from treadle.app.hosting.messenger import NewTrack
from treadle.app.hosting.runtime import Runtime
from treadle.app.pull_requests import PullBranch, Pulls, publish
from treadle.app.tracks import Tracks
from treadle.engine.actor import Effect, Tell, Value
from treadle.engine.failures import retry
from treadle.engine.host import Report

RETRY_SECONDS = (1, 5, 15, 60, 120, 400)  # Ten minutes in all, and then a person is told.
REMOTE_TASK_SECONDS = 600  # For another machine to push, or for its track to be taken over first.
FINISH_SECONDS = 120  # For a stopped track to end its processes and send its notifications.
BRANCH_SECONDS = 2  # Between looks for a machine that has a branch. Its return leaves no event.


class GitHub(Pulls, Protocol):
    """A watch's repository, as one identity sees it. Any method may raise GitHubError.

    Outside text comes redacted.
    """

    async def listed(self, known: Collection[int]) -> tuple[IssueListing, ...]:
        """The open issues with the watch's labels. A known one is left out only if it is gone."""

    async def read(self, number: int) -> IssueText:
        """An issue's text, and whether its author and its labeller have write access."""

    async def remarks(self, number: int) -> list[Remark]:
        """All that people with write access have said of a pull request."""


class IssueBranch(PullBranch, Protocol):
    """An issue's. Each method is safe to repeat."""

    async def fetch_checkpoint(self) -> None:
        """For a track that may be on any machine: get the branch as its host last pushed it."""

    async def take_in(self) -> None:
        """Bring what others have pushed into the worktree. Raises GitError if it cannot."""

    async def fetch_base(self) -> str:
        """Give the tip of the base branch, as the remote has it now."""


class WatchServices(Protocol):
    """All that a watch uses outside the log. With a role, it acts as that role's GitHub App."""

    async def github(self, role: str | None = None) -> GitHub:
        """A new one for each use, since it remembers who has write access."""

    def branch(self, track: Track, role: str | None) -> IssueBranch: ...

    async def prepare(self, launch: Launch, role: str | None) -> Callable[[], Start]:
        """Fetch the base branch. Gives the blocking step to take under the admission lock."""

    async def renew_environment(self, assignment: Assignment, role: str | None) -> None:
        """Save the watch's environment as the track's."""

    async def clean_up(self, name: str, pull: Pull | None) -> str:
        """Remove an ended track's worktree, and its branch if merged. Or say why it is kept."""

    async def notify(self, effect: Notify) -> Notified: ...


async def perform(
    runtime: Runtime, services: WatchServices, watch: Watch, effect: Effect, report: Report
) -> Value:
    match effect:
        case ScanBoard():
            await scan(services, effect, report)
        case Read():
            return await retry(partial(read, services, effect), RETRY_SECONDS)
        case Notify():
            return await services.notify(effect)
        case OnTrack():
            issue_effects = IssueEffects(runtime, services, watch, effect)
            return await retry(partial(issue_effects.perform, effect, report), RETRY_SECONDS)
    raise TypeError(f"nothing performs {effect}")


async def before_command(
    tracks: Tracks, services: WatchServices, watch: Watch, tell: Tell
) -> Value | NewTrack | None:
    """A track that is woken gets the watch's environment again: `gc` may have taken its own."""
    issue = next(one for one in watch.issues.values() if TRACK.stream(one.track) == tell.stream)
    if isinstance(message := tell.message, Launch):
        build = await retry(partial(services.prepare, message, issue.role), RETRY_SECONDS)
        return NewTrack(build, "Reject this, and label the issue again.")
    if not launched(tracks, watch, issue.track):
        return None
    assignment = tracks.get(issue.track).assignment
    wakes = isinstance(message, Restart | Resume | Say | Merge | EnableRepair)
    if wakes and tracks.machines.is_here(assignment.machine):
        await retry(partial(services.renew_environment, assignment, issue.role), RETRY_SECONDS)
    return message


def launched(tracks: Tracks, watch: Watch, name: str) -> bool:
    """A track of the same name that this watch did not start is never touched."""
    return tracks.already_applied(name, launch_key(watch))


async def scan(services: WatchServices, effect: ScanBoard, report: Report) -> NoReturn:
    """A report's id is random: a count would begin again with each host, and repeat an old id."""
    while True:
        board: Board | str
        try:
            board = await read_board(await services.github(), effect)
        except GitHubError as error:
            board = str(error)
        await report(os.urandom(8).hex(), m.Scanned(effect.key, board))
        await trio.sleep(effect.every - (time.time() - effect.since) % effect.every)


async def read_board(github: GitHub, effect: ScanBoard) -> Board:
    """Issues come first: one that a merge has closed is then seen with that merge."""
    listings = await github.listed(effect.issues)
    refused = (one.number for one in listings if one.number in effect.refused)
    now_allowed = [number for number in refused if (await github.read(number)).labeller_writes]
    statuses = [await github.status(number) for number in effect.pulls]
    remarks: list[Remark] = []
    for pull in statuses:
        if pull.state == "open":
            remarks += await github.remarks(pull.number)
    return Board(listings, tuple(statuses), tuple(remarks), tuple(now_allowed))


async def read(services: WatchServices, effect: Read) -> m.WasRead:
    github = await services.github()
    return m.WasRead(effect.key, await github.read(effect.issue))


class IssueEffects:
    """Acts on one issue's track and branch, as the issue's role. Each step is safe to repeat."""

    def __init__(
        self, runtime: Runtime, services: WatchServices, watch: Watch, step: OnTrack
    ) -> None:
        self.host, self.tracks = runtime.host, runtime.tracks
        self.messenger = runtime.messenger(WATCH.stream(watch.name))
        self.services, self.watch = services, watch
        self.terms, self.issue = watch.terms, watch.issues[step.issue]
        self.name, self.stream = step.track, TRACK.stream(step.track)

    async def perform(self, effect: OnTrack, report: Report) -> Value:
        if isinstance(effect, Fetch | Publish):
            await self.await_branch()
        match effect:
            case Follow():
                await self.follow(effect, report)
            case Fetch():
                return await self.fetch(effect)
            case Publish():
                return await self.publish(effect)
            case CleanUp():
                return await self.clean_up(effect)
        raise TypeError(f"nothing performs {effect}")

    @property
    def track(self) -> Track:
        return self.tracks.get(self.name)

    @property
    def here(self) -> bool:
        return self.tracks.machines.is_here(self.track.assignment.machine)

    async def await_branch(self) -> None:
        """For a track that stays on another machine: until the watch gives way to that one."""
        while not self.here and not self.track.assignment.anywhere:
            self.host.reconsider(WATCH.stream(self.terms.name))
            await trio.sleep(BRANCH_SECONDS)

    async def follow(self, effect: Follow, report: Report) -> NoReturn:
        async def tell(progress: TrackProgress) -> None:
            await report(os.urandom(8).hex(), m.Progressed(effect.key, progress))

        if not launched(self.tracks, self.watch, self.name):
            await tell(TrackProgress(NEVER_STARTED))
            await trio.sleep_forever()
        told: TrackProgress | None = None

        def changed(track: Track) -> bool:
            return progress_of(track) != told

        while True:
            told = progress_of(await self.host.when(self.stream, changed))
            await tell(told)

    async def fetch(self, effect: Fetch) -> m.Fetched:
        """A track that was claimed takes the branch in by itself, whenever it is woken."""
        branch = self.services.branch(self.track, self.issue.role)
        if not self.track.assignment.anywhere:
            await branch.take_in()
        return m.Fetched(effect.key, await branch.fetch_base() if effect.with_base else "")

    async def run_remote_task(self, remote_task: RemoteGitTask) -> str:
        """Have the track's host act on its worktree, wherever that is. Say what went wrong."""
        if self.track.remote.task != remote_task:
            request = Tell(os.urandom(8).hex(), self.stream, RequestRemoteTask(remote_task))
            await self.messenger.deliver((request,), None)  # Each try needs an answer of its own.
        with trio.move_on_after(REMOTE_TASK_SECONDS):
            done: Track = await self.host.when(self.stream, lambda track: not track.remote.task)
            return done.remote.error
        return f"the machine that has {self.name} does not answer. See: treadle hosts"

    async def branch(self) -> IssueBranch:
        if not self.track.assignment.anywhere:
            return self.services.branch(self.track, self.issue.role)
        if error := await self.run_remote_task("hand_in"):
            raise GitError(error)
        branch = self.services.branch(self.track, self.issue.role)
        await branch.fetch_checkpoint()
        return branch

    async def publish(self, effect: Publish) -> m.Published:
        github = await self.services.github(self.issue.role)
        pull = self.issue.pull and await github.status(self.issue.pull.number)
        if pull and pull.state != "open":
            return m.Published(effect.key, pull)
        words = effect.title, effect.body
        proposal = Proposal(effect.branch, self.terms.base_branch, *words, effect.draft)
        return m.Published(effect.key, await publish(github, await self.branch(), proposal, pull))

    async def clean_up(self, effect: CleanUp) -> m.CleanedUp:
        if not launched(self.tracks, self.watch, self.name):
            return m.CleanedUp(effect.key)
        with trio.move_on_after(FINISH_SECONDS):
            await self.host.when(self.stream, TRACK.finished)
        if self.track.assignment.anywhere:
            return m.CleanedUp(effect.key, await self.run_remote_task("clean_up"))
        if not self.here:
            return m.CleanedUp(effect.key, "its worktree is on another machine, for `gc` there")
        return m.CleanedUp(effect.key, await self.services.clean_up(self.name, self.issue.pull))
