"""Performing a repair's effects, with GitHub and in its track's workspace."""

import os
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import NoReturn, Protocol

import trio
from trio.to_thread import run_sync

from treadle.actors import repair
from treadle.actors.ci import CiCheck, CiObserved, CiStatus, Observe, RepairPolicy
from treadle.actors.repair import Confirm, Gather, Push, Rerun, SaveFix, Step, Vet
from treadle.actors.repair_protocol import Trigger
from treadle.actors.track.pending import SwapTests
from treadle.actors.track.state import Track
from treadle.adapters.git.git import GitError, text
from treadle.adapters.git.guard import MAX_DIFF, MAX_PATHS, Guard
from treadle.adapters.git.remotes import Remote
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.upstream import RepairBranch
from treadle.adapters.github import checks, evidence, polling
from treadle.adapters.github.repositories import authorship, connect, for_transfer
from treadle.app.effects.context import EffectContext
from treadle.app.occupancy import occupant_of
from treadle.app.tracks import Tracks
from treadle.app.worktrees import linked_tree, worktree_missing
from treadle.engine.actor import Value
from treadle.engine.host import Report
from treadle.errors import TransientError
from treadle.text.git import fetched_ref, repair_message

WORKFLOWS = (".github/workflows/", ".github/actions/")


class Ci(Protocol):
    """GitHub's CI, as one track's credential sees it."""

    async def status(self, policy: RepairPolicy) -> CiStatus:
        """Of the branch, from a look that begins now. A failure to look is its `trouble`."""

    async def follow(
        self, policy: RepairPolicy, tell: Callable[[CiStatus], Awaitable[object]]
    ) -> NoReturn:
        """Tell the status at first and after each change. The same one may be told again."""

    async def rerun(self, trigger: Trigger) -> bool:
        """Run the failed jobs again, unless that has begun. False if none can be."""

    async def evidence(self, trigger: Trigger, failures: Sequence[CiCheck]) -> str:
        """What the agent is shown of the failures, redacted."""


class RepairGit(Protocol):
    """The workspace and the remote, for one step of one repair. Each method is safe to repeat.

    A method that has begun runs to its end, even if the step is cancelled. An obstacle is a
    sentence for a person, and empty if there is none.
    """

    async def open(self) -> None:
        """Make the worktree if it is gone. All but `vet` and `set_aside` need this first."""

    async def has_red_commit(self) -> bool: ...

    async def fetch(self) -> None: ...

    async def check_out_red_commit(self) -> str:
        """Or give the obstacle, if that would lose work, or a fix could not be pushed."""

    async def vet(self, effect: Vet) -> repair.Vetted:
        """Commit the checked tree on the red commit, and say what it changes."""

    async def moved_from(self, fix: str) -> str:
        """The obstacle, if the workspace holds anything but the fix."""

    async def sign_in(self) -> None:
        """Get the credential that `fetch` and `push` need."""

    async def push(self, fix: str) -> None:
        """Raises GitError unless the branch fast-forwards."""

    async def is_published(self, fix: str) -> bool: ...

    async def mark_published(self, fix: str) -> None: ...

    async def set_aside(self, effect: SaveFix, *, clear: bool) -> repair.FixSaved | repair.Pushed:
        """Keep unpublished work under a ref. With `clear`, go back to the red commit afterwards."""


async def perform(
    tracks: Tracks,
    ci: Ci,
    git_for: Callable[[Trigger], RepairGit],
    effect: Observe | Step,
    report: Report,
) -> Value:
    if isinstance(effect, Observe):
        # A report's id is random: a count would begin again with each host, and repeat an old id.
        await ci.follow(
            effect.policy,
            lambda ci_status: report(os.urandom(8).hex(), CiObserved(effect.key, ci_status)),
        )
    git = git_for(effect.trigger)
    repairer = Repairer(tracks, ci, git, effect.trigger)
    match effect:
        case Rerun(key, trigger):
            return repair.Reran(key, await ci.rerun(trigger))
        case Gather(key, trigger, failures):
            return repair.Gathered(key, await ci.evidence(trigger, failures))
        case Confirm():
            return await repairer.confirm(effect)
        case Vet():
            return await git.vet(effect)
        case Push():
            return await repairer.push(effect)
        case SaveFix():
            return await repairer.set_aside(effect)
    raise TypeError(f"nothing performs {effect}")


class Repairer:
    def __init__(self, tracks: Tracks, ci: Ci, git: RepairGit, trigger: Trigger) -> None:
        self.tracks, self.ci, self.git = tracks, ci, git
        self.name, self.red, self.policy = trigger.track, trigger.sha, trigger.policy

    @property
    def track(self) -> Track:
        return self.tracks.get(self.name)

    def cancelled(self) -> bool:
        """A cancellation from when no host ran may still be on its way to the repair."""
        return not self.track.repairs.enabled

    def occupied(self) -> str:
        workspace = self.track.assignment.workspace
        occupant = occupant_of(self.tracks, workspace)
        other = occupant and occupant.name != self.name and occupant.name
        return f"The track {other} is running in {workspace}." if other else ""

    async def confirm(self, effect: Confirm) -> repair.Confirmed:
        """GitHub is asked last, so that its answer is fresh."""
        await self.git.open()
        ci_status = await self.ci.status(self.policy)
        if ci_status.tip == self.red and not await self.git.has_red_commit():
            await self.git.sign_in()
            await self.git.fetch()
            ci_status = await self.ci.status(self.policy)
        if ci_status.tip != self.red or not ci_status.red:
            return repair.Confirmed(effect.key, ci_status)
        obstacle = self.occupied() or await self.git.check_out_red_commit()
        return repair.Confirmed(effect.key, ci_status, obstacle)

    async def push(self, effect: Push) -> repair.Confirmed | repair.Pushed:
        await self.git.open()
        if await self.git.is_published(effect.commit):
            return repair.Pushed(effect.key)
        ci_status = await self.ci.status(self.policy)
        if ci_status.tip != effect.commit:
            obstacle = await self.git.moved_from(effect.commit)
            if obstacle or ci_status.tip != self.red or not ci_status.red:
                return repair.Confirmed(effect.key, ci_status, obstacle)
            try:
                return await self.fast_forward(effect)
            except GitError:
                ci_status = await self.ci.status(self.policy)
                if ci_status.tip == self.red:
                    raise
                return repair.Confirmed(effect.key, ci_status)  # Somebody was quicker.
        await self.git.mark_published(effect.commit)
        return repair.Pushed(effect.key)

    async def fast_forward(self, effect: Push) -> repair.Pushed:
        await self.git.sign_in()
        if self.cancelled() or time.time() >= self.policy.until:
            await trio.sleep_forever()
        with trio.CancelScope(shield=True):
            await self.git.push(effect.commit)
            await self.git.mark_published(effect.commit)
        return repair.Pushed(effect.key)

    async def set_aside(self, effect: SaveFix) -> repair.FixSaved | repair.Pushed:
        """In a person's checkout, unfinished work cannot be told from theirs, so it stays."""
        track = self.track
        ours = bool(track.assignment.worktree or effect.commit)
        clear = ours and track.conclusion is not None and not self.occupied()
        return await self.git.set_aside(effect, clear=clear)


class RealCi:
    def __init__(self, context: EffectContext) -> None:
        self._context, self._environment = context, context.environment

    async def status(self, policy: RepairPolicy) -> CiStatus:
        return await polling.current_status(self._environment, policy)

    async def follow(
        self, policy: RepairPolicy, tell: Callable[[CiStatus], Awaitable[object]]
    ) -> NoReturn:
        await polling.follow(self._environment, policy, tell)

    async def rerun(self, trigger: Trigger) -> bool:
        github = await connect(self._environment, trigger.policy.github)
        return await checks.rerun(github, trigger.failures)

    async def evidence(self, trigger: Trigger, failures: Sequence[CiCheck]) -> str:
        github = await connect(self._environment, trigger.policy.github)
        return await evidence.gather(github, failures, self._context.redact)


class RealRepairGit:
    _fixing: RepairBranch
    _remote: Remote

    def __init__(self, tracks: Tracks, context: EffectContext, trigger: Trigger) -> None:
        self._track, self._context, self._trigger = tracks.get(trigger.track), context, trigger
        self._assignment, self._policy = self._track.assignment, trigger.policy

    def _open(self, variables: Mapping[str, str] = {}) -> RepairBranch:
        assignment, environment = self._assignment, self._context.environment
        if worktree_missing(assignment):
            linked_tree(assignment, environment).make(assignment.first_commit)
        git = Repository(Path(assignment.workspace), {**environment, **variables})
        return RepairBranch(git, self._track, self._trigger.sha, self._trigger.number)

    async def open(self) -> None:
        self._fixing = await run_sync(self._open)

    async def has_red_commit(self) -> bool:
        return bool(await run_sync(self._fixing.git.commit, self._fixing.red))

    async def fetch(self) -> None:
        await run_sync(self._remote.fetch, self._policy.branch, fetched_ref(self._trigger.track))

    async def check_out_red_commit(self) -> str:
        base = self._assignment.worktree.base if self._assignment.worktree else None
        obstacle = await run_sync(self._fixing.go_to, self._fixing.red, base)
        return obstacle or await self._push_obstacle()

    async def _push_obstacle(self) -> str:
        """A token or a key may have lapsed since repair was enabled. An outage may soon pass."""
        try:
            if self._policy.push:
                await self.sign_in()
                await run_sync(self._remote.require_push, self._fixing.red)
            else:
                await run_sync(self._fixing.git.require_signer)
        except GitError as error:
            return "" if isinstance(error, TransientError) else self._context.redact(str(error))
        return ""

    async def vet(self, effect: Vet) -> repair.Vetted:
        github = await connect(self._context.environment, self._policy.github)
        git = Repository(Path(self._assignment.repository), self._context.environment)
        author = await authorship(github, signed=await run_sync(git.signs))
        return await run_sync(self._vet, effect, author)

    def _vet(self, effect: Vet, author: Mapping[str, str]) -> repair.Vetted:
        fixing, settings, context = self._open(author), self._track.settings, self._context
        changed = sorted(fixing.git.differing(fixing.red, effect.tree))
        if not changed:
            return repair.Vetted(effect.key, fixing.red, "")
        commit = fixing.commit(effect.tree, repair_message(fixing.red))
        patch = text(fixing.git.compare("-p", fixing.red, commit))
        commands = tuple(check.command for check in settings.checks if check.command)
        rules = commands, settings.guard, settings.allow_test_changes
        guard = Guard(fixing.git, self._assignment.subfolder, context.spool)
        tests = guard.changed_tests(
            SwapTests(effect.key, fixing.red, effect.tree, fixing.ref, *rules)
        )
        workflows = tuple(path for path in changed if path.startswith(WORKFLOWS))[:MAX_PATHS]
        return repair.Vetted(effect.key, commit, context.clean(patch, MAX_DIFF), workflows, *tests)

    async def moved_from(self, fix: str) -> str:
        return await run_sync(self._fixing.moved_from, fix)

    async def sign_in(self) -> None:
        github = await connect(self._context.environment, self._policy.github)
        signed_in = await for_transfer(github, self._context.environment)
        repository = Repository(Path(self._assignment.repository), signed_in)
        self._remote = Remote(repository, self._policy.remote)

    async def push(self, fix: str) -> None:
        await run_sync(self._remote.push, fix, self._policy.branch)

    async def is_published(self, fix: str) -> bool:
        return await run_sync(lambda: self._fixing.published) == fix

    async def mark_published(self, fix: str) -> None:
        await run_sync(self._fixing.publish, fix)

    async def set_aside(self, effect: SaveFix, *, clear: bool) -> repair.FixSaved | repair.Pushed:
        def set_aside() -> repair.FixSaved | repair.Pushed:
            fixing = self._open()
            if effect.commit and fixing.published == effect.commit:
                return repair.Pushed(effect.key)
            return repair.FixSaved(effect.key, fixing.set_aside(effect.commit, clear=clear))

        return await run_sync(set_aside)
