"""The real git, GitHub and environment of a watch. `effects` states their contracts."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from trio.to_thread import run_sync

from treadle.actors.outbox import Notified, Notify
from treadle.actors.settings import Assignment, Push, Settings
from treadle.actors.track.messages import Start
from treadle.actors.track.state import Track
from treadle.actors.watch.events import Pull, Remark, WatchTerms
from treadle.actors.watch.pending import Launch
from treadle.actors.watch.state import Watch
from treadle.adapters.git.git import GitError, Location
from treadle.adapters.git.remotes import Remote
from treadle.adapters.git.repository import Repository
from treadle.adapters.github import pulls
from treadle.adapters.github.issues import Issues
from treadle.adapters.github.repositories import GitHubRepository, authorship, connect
from treadle.adapters.home import Home
from treadle.adapters.sandbox import SandboxPaths
from treadle.app import environments, watch_clones
from treadle.app.cleanup import remove_if_saved
from treadle.app.effects.context import EffectContext
from treadle.app.effects.notifications import send
from treadle.app.hosting.runtime import Runtime
from treadle.app.pull_requests import RealPullBranch, RealPulls, transfer
from treadle.app.starting.request import StartRequest, TrackWork
from treadle.app.starting.start import for_any_machine, set_up_host, start_in_workspace
from treadle.app.tracks import Tracks
from treadle.app.watches.identities import for_role
from treadle.app.worktrees import linked_tree
from treadle.engine.jobs.launcher import Launcher
from treadle.text.git import fetched_ref, private_ref
from treadle.text.redaction import Redactor


class RealGitHub(Issues, RealPulls):
    """Every request is conditional, so an unchanged board costs no quota."""

    def __init__(self, github: GitHubRepository, terms: WatchTerms, redact: Redactor) -> None:
        labels = [terms.label, *(f"{terms.label}:{role.name}" for role in terms.roles)]
        Issues.__init__(self, github, labels, redact)
        RealPulls.__init__(self, github, terms.fork, terms.ignored_checks)

    async def remarks(self, number: int) -> list[Remark]:
        return await pulls.remarks(self._github, number, self.writers, self._redact)


class RealWatchServices:
    def __init__(
        self, home: Home, launcher: Launcher, terms: WatchTerms, environment: Mapping[str, str]
    ) -> None:
        self.home, self.launcher, self.terms, self.environment = home, launcher, terms, environment

    @classmethod
    def open(cls, runtime: Runtime, watch: Watch) -> "RealWatchServices":
        """With this machine's clone and environment, as they are now."""
        home = runtime.tracks.home
        terms = watch_clones.with_local_clone(home, watch.terms)
        return cls(home, runtime.launcher, terms, environments.load_watch(home, watch.name))

    async def github(self, role: str | None = None) -> RealGitHub:
        environment = for_role(self.terms, role, self.environment)
        github = await connect(environment, self.terms.github)
        return RealGitHub(github, self.terms, Redactor(environment))

    def branch(self, track: Track, role: str | None) -> "RealIssueBranch":
        return RealIssueBranch(self, track, role)

    async def prepare(self, launch: Launch, role: str | None) -> Callable[[], Start]:
        base = fetched_ref(launch.track)
        await self.transfer(role, lambda remote: remote.fetch(self.terms.base_branch, base))
        _, environment = await self._sign_in(role)
        if self.terms.push:
            await self.transfer(role, lambda remote: remote.require_push(base), pushed=True)
        else:
            await run_sync(Repository(Path(self.terms.repository), environment).require_signer)
        return partial(build_start, self.home, self.terms, launch, base, environment)

    async def renew_environment(self, assignment: Assignment, role: str | None) -> None:
        _, environment = await self._sign_in(role)
        await run_sync(environments.save, self.home, assignment, environment)

    async def clean_up(self, name: str, pull: Pull | None) -> str:
        return await run_sync(self._clean_up, name, pull)

    async def notify(self, effect: Notify) -> Notified:
        home = self.home
        spool = home.spool(environments.path_of_watch(home, self.terms.name).stem)
        sandbox_paths = SandboxPaths(Path(self.terms.repository), home)
        context = EffectContext(spool, self.launcher, self.environment, sandbox_paths)
        return await send(context, effect)

    async def transfer(
        self, role: str | None, step: Callable[[Remote], object], *, pushed: bool = False
    ) -> None:
        """Run a blocking fetch or push with the role's credential.

        With `pushed`, the remote is the one that has the issues' branches, which may be a fork.
        """
        name = self.terms.push_remote if pushed else self.terms.remote
        github, environment = await self._sign_in(role)
        await transfer(github, Repository(Path(self.terms.repository), environment), name, step)

    async def _sign_in(self, role: str | None) -> tuple[GitHubRepository, dict[str, str]]:
        """GitHub as the role sees it, and the environment for its track's commits and repairs."""
        environment = for_role(self.terms, role, self.environment)
        github = await connect(environment, self.terms.github)
        signed = await run_sync(Repository(Path(self.terms.repository), environment).signs)
        return github, environment | await authorship(github, signed=signed)

    def _clean_up(self, name: str, pull: Pull | None) -> str:
        if kept := remove_if_saved(self.home, name, self.environment):
            return kept
        with Tracks.open(self.home) as tracks:
            tree = linked_tree(tracks.get(name).assignment, self.environment)
        if pull and pull.state == "merged" and tree.tip() == pull.head:
            with suppress(GitError):  # It has gone already, or a person has it checked out.
                tree.delete_branch(pull.head)  # After a squash, git cannot tell that it was merged.
        return ""


class RealIssueBranch(RealPullBranch):
    """For a track that may be on any machine, it is its last checkpoint, in the watch's clone."""

    def __init__(self, services: RealWatchServices, track: Track, role: str | None) -> None:
        super().__init__(track, services.environment, partial(services.transfer, role, pushed=True))
        self._fetch = partial(services.transfer, role)
        self._base_branch, self._checkpoint = services.terms.base_branch, None
        if track.assignment.anywhere:
            assert track.remote.checkpoint
            self._checkpoint = track.remote.checkpoint
            self._git = Repository(Path(services.terms.repository), services.environment)

    async def fetch_checkpoint(self) -> None:
        assert self._checkpoint
        theirs, ours = self._checkpoint.ref, private_ref(self._track.name, "handed-in")
        await self._fetch(lambda remote: remote.fetch_ref(theirs, ours))

    async def take_in(self) -> None:
        await self._transfer(lambda remote: self._tree.take_in(remote, self._track, self._base))

    async def fetch_base(self) -> str:
        ref = private_ref(self._track.name, "incoming")
        await self._fetch(lambda remote: remote.fetch(self._base_branch, ref))
        return (await run_sync(self._git.words, "rev-parse", ref))[0]

    def _tip(self) -> str:
        return self._checkpoint.head if self._checkpoint else super()._tip()


# What an issue's track starts with, and on which machines it may work.


def can_run_anywhere(terms: WatchTerms, settings: Settings) -> bool:
    """Files to copy, a webhook's address, a role's App and a second remote are only here."""
    apps = any(role.app for role in terms.roles)
    return not (settings.copy or settings.notify_webhook or apps or terms.fork)


def build_start(
    home: Home, terms: WatchTerms, launch: Launch, base: str, environment: Mapping[str, str]
) -> Start:
    """This blocks."""
    name, root = launch.track, Path(terms.repository)
    request = StartRequest(
        launch.task,
        name,
        {},
        root,
        environment,
        branch=launch.branch,
        base_branch=terms.base_branch,
        watch=terms.name,
        by="",
    )
    location = Location(root, subfolder="", branch=None, dirty=False)
    start = start_in_workspace(
        request, location, home, name, TrackWork(launch.task), launch.settings, base
    )
    if home.database and can_run_anywhere(terms, launch.settings):
        push: Push | None = "checkpoints" if terms.push else None
        remote = Remote(Repository(root, environment), terms.remote)
        start = for_any_machine(start, remote, push, terms.github)
    set_up_host(home, start, environment)
    return start
