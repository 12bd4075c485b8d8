"""Performing a watch's effects, with GitHub and on its tracks."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NoReturn, TypeVar

import trio
from trio.to_thread import run_sync

from treadle.actors.outbox import Notify
from treadle.actors.track.actor import TRACK
from treadle.actors.track.messages import EnableRepair, RequestRemoteTask, Restart, Resume, Say
from treadle.actors.track.state import Track
from treadle.actors.track.values import RemoteGitTask
from treadle.actors.watch import messages as m
from treadle.actors.watch.actor import WATCH
from treadle.actors.watch.pending import (
    CleanUp,
    Fetch,
    Follow,
    Launch,
    OnTrack,
    Publish,
    Read,
    Scan,
)
from treadle.actors.watch.progress import NEVER_STARTED, Progress, progress_of
from treadle.actors.watch.state import Watch
from treadle.adapters.git import repository as local
from treadle.adapters.git.git import GitError
from treadle.adapters.git.remotes import Remote, fetched_ref
from treadle.adapters.github import pulls
from treadle.adapters.github.client import persist
from treadle.adapters.github.errors import Unavailable
from treadle.adapters.github.git import authorship, for_transfer
from treadle.adapters.github.repositories import Repository, connect
from treadle.adapters.sandbox.paths import SandboxPaths
from treadle.app import environments
from treadle.app.effects.context import EffectContext
from treadle.app.effects.notifications import send
from treadle.app.hosting.host import Hosting
from treadle.app.starting.child_tracks import launch
from treadle.app.tracks import command_id
from treadle.app.watches import assignments, branches
from treadle.app.watches.identities import for_role
from treadle.app.watches.scanner import issues_of, scan
from treadle.engine.actor import Effect, Value
from treadle.engine.host import Report
from treadle.text.git_errors import is_passing
from treadle.text.redaction import Redactor

RETRY_SECONDS = (1, 5, 15, 60, 120, 400)  # Ten minutes of passing trouble, then a person is told.
REMOTE_TASK_SECONDS = 600  # For another machine to push, or for its track to be taken over first.
FAREWELL_SECONDS = 120  # For a stopped track to end its processes and send its notifications.
BRANCH_SECONDS = 2  # Between looks for a machine that has a branch. Its return leaves no event.

T = TypeVar("T")


async def perform(hosting: Hosting, watch: Watch, effect: Effect, report: Report) -> Value:
    home = hosting.tracks.home
    environment = environments.load_watch(home, watch.name)
    match effect:
        case Scan():
            await scan(watch.terms, environment, effect, report)
        case Read():
            return await persist(partial(read, watch, environment, effect), RETRY_SECONDS)
        case Notify():
            spool = home.spool(environments.path_of_watch(home, watch.name).stem)
            sandbox_paths = SandboxPaths(Path(watch.terms.repository), home)
            return await send(
                EffectContext(spool, hosting.launcher, environment, sandbox_paths), home, effect
            )
        case OnTrack():
            issue_effects = IssueEffects(hosting, watch, environment, effect)
            return await persist(partial(issue_effects.perform, effect, report), RETRY_SECONDS)
    raise TypeError(f"nothing performs {effect}")


async def read(watch: Watch, environment: Mapping[str, str], effect: Read) -> m.WasRead:
    github = await connect(environment, watch.terms.github)
    text = await issues_of(github, watch.terms, Redactor(environment)).read(effect.issue)
    return m.WasRead(effect.key, text)


class IssueEffects:
    """Acts on one issue's track and branch, as the issue's role. Each step is safe to repeat."""

    def __init__(
        self, hosting: Hosting, watch: Watch, environment: Mapping[str, str], step: OnTrack
    ) -> None:
        self.host, self.tracks, self.environment = hosting.host, hosting.tracks, environment
        self.terms, self.issue = watch.terms, watch.issues[step.issue]
        self.name, self.stream = step.track, TRACK.stream(step.track)
        self.launch_key = f"watch/{watch.name}"

    async def perform(self, effect: OnTrack, report: Report) -> Value:
        if isinstance(effect, Fetch | Publish):
            await self.await_branch()
        match effect:
            case Launch():
                return await self.launch(effect)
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
    def here(self) -> bool:
        return self.tracks.machines.is_here(self.tracks.get(self.name).assignment.machine)

    async def await_branch(self) -> None:
        """For a track that stays on another machine: until the watch gives way to that one."""
        while not self.here and not self.tracks.get(self.name).assignment.anywhere:
            self.host.reconsider(WATCH.stream(self.terms.name))
            await trio.sleep(BRANCH_SECONDS)

    @property
    def launched(self) -> bool:
        """A track of the same name that this watch did not start is never touched."""
        return self.tracks.commanded(self.name, self.launch_key)

    async def identity(self) -> tuple[Repository, dict[str, str]]:
        """GitHub as the role sees it, and the environment for its track's commits and repairs."""
        environment = for_role(self.terms, self.issue.role, self.environment)
        github = await connect(environment, self.terms.github)
        return github, environment | await authorship(github)

    async def transfer(self, act: Callable[[Remote], T]) -> T:
        github, environment = await self.identity()
        folder = Path(self.terms.repository)
        repository = local.Repository(folder, await for_transfer(github, environment))
        try:
            return await run_sync(act, Remote(repository, self.terms.remote))
        except GitError as error:
            said = Redactor(repository.environment, self.environment)(str(error))
            raise (Unavailable if is_passing(error) else GitError)(said) from None

    async def launch(self, effect: Launch) -> m.Launched:
        if not self.launched:
            base = fetched_ref(self.name)
            await self.transfer(lambda remote: remote.fetch(self.terms.base_branch, base))
            _, environment = await self.identity()
            home, remedy = self.tracks.home, "Reject this, and label the issue anew."
            admit = partial(assignments.admit, home, self.terms, effect, base, environment)
            await launch(self.host, home, self.name, self.launch_key, admit, remedy)
        return m.Launched(effect.key)

    async def follow(self, effect: Follow, report: Report) -> NoReturn:
        async def tell(progress: Progress) -> None:
            await report(os.urandom(8).hex(), m.Progressed(effect.key, progress))

        if not self.launched:
            await tell(Progress(NEVER_STARTED))
            await trio.sleep_forever()
        await self.command(effect)
        told: Progress | None = None

        def changed(track: Track) -> bool:
            return progress_of(track) != told

        while True:
            told = progress_of(await self.host.when(self.stream, changed))
            await tell(told)

    async def command(self, effect: Follow) -> None:
        """A track that is woken gets the watch's environment anew: `gc` may have taken its own."""
        for number, command in enumerate(effect.commands):
            key = f"{effect.key}/{number}"
            if self.tracks.commanded(self.name, key):
                continue
            if isinstance(command, Restart | Resume | Say | EnableRepair) and self.here:
                assignment = self.tracks.get(self.name).assignment
                _, environment = await self.identity()
                await run_sync(environments.save, self.tracks.home, assignment, environment)
            await self.host.tell(self.stream, command, command_id(key))
            self.host.refresh()  # The scheduler adopts what it hears of.

    async def fetch(self, effect: Fetch) -> m.Fetched:
        """A track that was claimed takes the branch in by itself, whenever it is woken."""
        if not (track := self.tracks.get(self.name)).assignment.anywhere:
            await self.transfer(branches.Branch(track, self.environment).take_in)
        return m.Fetched(effect.key)

    async def have_done(self, remote_task: RemoteGitTask) -> str:
        """Have the track's host act on its worktree, wherever that is. Say what went wrong."""
        if self.tracks.get(self.name).remote_task != remote_task:
            await self.host.tell(self.stream, RequestRemoteTask(remote_task), command_id())
            self.host.refresh()
        with trio.move_on_after(REMOTE_TASK_SECONDS):
            done: Track = await self.host.when(self.stream, lambda track: not track.remote_task)
            return done.remote_task_error
        return f"the machine that has {self.name} does not answer. See: treadle hosts"

    async def branch(self) -> branches.Branch:
        if not (track := self.tracks.get(self.name)).assignment.anywhere:
            return branches.Branch(track, self.environment)
        if trouble := await self.have_done("hand_in"):
            raise GitError(trouble)
        repository = local.Repository(Path(self.terms.repository), self.environment)
        branch = branches.HandedIn(self.tracks.get(self.name), repository)
        await self.transfer(branch.fetch)
        return branch

    async def publish(self, effect: Publish) -> m.Published:
        github, _ = await self.identity()
        pull = self.issue.pull and await pulls.status(github, self.issue.pull.number)
        if pull and pull.state != "open":
            return m.Published(effect.key, pull)
        branch = await self.branch()
        tip = await run_sync(branch.tip)
        if not pull and not await run_sync(branch.changes_anything):
            return m.Published(effect.key, None)
        if not pull and (found := await pulls.find(github, effect.branch, tip)):
            if found.state != "open":
                return m.Published(effect.key, found)
            pull = found
        if (theirs := await github.tip(effect.branch)) != tip:
            await self.transfer(partial(branch.push, exists=theirs is not None))
        await run_sync(branch.mark_published, tip)
        words = effect.title, effect.body
        proposal = pulls.Proposal(effect.branch, self.terms.base_branch, *words, effect.draft)
        if pull:
            await pulls.restate(github, pull.number, proposal)
            return m.Published(effect.key, await pulls.status(github, pull.number))
        return m.Published(effect.key, await pulls.propose(github, proposal))

    async def clean_up(self, effect: CleanUp) -> m.CleanedUp:
        if not self.launched:
            return m.CleanedUp(effect.key)
        with trio.move_on_after(FAREWELL_SECONDS):
            await self.host.when(self.stream, TRACK.finished)
        if self.tracks.get(self.name).assignment.anywhere:
            return m.CleanedUp(effect.key, await self.have_done("clean_up"))
        if not self.here:
            return m.CleanedUp(effect.key, "its worktree is on another machine, for `gc` there")
        home, pull = self.tracks.home, self.issue.pull
        kept = await run_sync(branches.clean_up, home, self.name, self.environment, pull)
        return m.CleanedUp(effect.key, kept)
