"""Performing a repair's effects, with GitHub and in its track's workspace."""

import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

import trio
from trio.to_thread import run_sync

from treadle.actors import repair
from treadle.actors.ci import CiObserved, Observe
from treadle.actors.repair import Confirm, Gather, Push, Rerun, Shelve, Step, Vet
from treadle.actors.repair_protocol import Trigger
from treadle.actors.track.pending import Swap
from treadle.actors.track.state import Track
from treadle.adapters.git.fixes import Fixing
from treadle.adapters.git.git import GitError, text
from treadle.adapters.git.guard import MAX_DIFF, MAX_PATHS, Guard
from treadle.adapters.git.remotes import Remote, fetched_ref
from treadle.adapters.git.repository import Repository
from treadle.adapters.github import checks, evidence, polling
from treadle.adapters.github.git import authorship, for_transfer
from treadle.adapters.github.repositories import connect
from treadle.app.effects.context import EffectContext
from treadle.app.occupancy import occupant_of
from treadle.app.tracks import Tracks
from treadle.app.worktrees import is_absent, linked_tree
from treadle.engine.actor import Value
from treadle.engine.host import Report
from treadle.text.git_names import repair_message

WORKFLOWS = (".github/workflows/", ".github/actions/")


async def perform(
    tracks: Tracks, context: EffectContext, effect: Observe | Step, report: Report
) -> Value:
    if isinstance(effect, Observe):
        await observe(context, effect, report)
    repairer = Repairer(tracks, context, effect.trigger)
    match effect:
        case Rerun(key, trigger):
            github = await connect(context.environment, trigger.policy.github)
            return repair.Reran(key, await checks.rerun(github, trigger.failures))
        case Gather(key, trigger, failures):
            github = await connect(context.environment, trigger.policy.github)
            return repair.Gathered(key, await evidence.gather(github, failures, context.redact))
        case Confirm():
            return await repairer.confirm(effect)
        case Vet():
            github = await connect(context.environment, effect.trigger.policy.github)
            return await run_sync(repairer.vet, effect, await authorship(github))
        case Push():
            return await repairer.push(effect)
        case Shelve():
            return await repairer.shelve(effect)
    raise TypeError(f"nothing performs {effect}")


async def observe(context: EffectContext, effect: Observe, report: Report) -> NoReturn:
    """A report's id is random: a count would begin again with each host, and repeat an old id."""
    await polling.follow(
        context.environment,
        effect.policy,
        lambda ci_status: report(os.urandom(8).hex(), CiObserved(effect.key, ci_status)),
    )


class Repairer:
    def __init__(self, tracks: Tracks, context: EffectContext, trigger: Trigger) -> None:
        self.tracks, self.context, self.trigger, self.policy = (
            tracks,
            context,
            trigger,
            trigger.policy,
        )
        track = self.track_now()
        self.assignment, self.settings = track.assignment, track.settings

    def track_now(self) -> Track:
        return self.tracks.get(self.trigger.track)

    def cancelled(self) -> bool:
        """A cancellation from when there was no host may still be on its way to the repair."""
        return not self.track_now().repairs.in_force

    def fixing(self, variables: Mapping[str, str] = {}) -> Fixing:
        assignment, trigger = self.assignment, self.trigger
        if is_absent(assignment):
            linked_tree(assignment, self.context.environment).make(assignment.first_commit)
        git = Repository(Path(assignment.workspace), {**self.context.environment, **variables})
        return Fixing(git, self.track_now(), trigger.sha, trigger.number)

    async def remote(self) -> Remote:
        github = await connect(self.context.environment, self.policy.github)
        environment = await for_transfer(github, self.context.environment)
        repository = Repository(Path(self.assignment.repository), environment)
        return Remote(repository, self.policy.remote)

    def occupied(self) -> str:
        occupant = occupant_of(self.tracks, self.assignment.workspace)
        other = occupant and occupant.name != self.trigger.track and occupant.name
        return f"The track {other} is at work in {self.assignment.workspace}." if other else ""

    async def confirm(self, effect: Confirm) -> repair.Confirmed:
        """GitHub is asked last, so that its answer is fresh."""
        fixing = await run_sync(self.fixing)
        ci_status = await polling.sight(self.context.environment, self.policy)
        if ci_status.tip == fixing.red and not await run_sync(fixing.git.commit, fixing.red):
            remote, fetched = await self.remote(), fetched_ref(self.trigger.track)
            await run_sync(remote.fetch, self.policy.branch, fetched)
            ci_status = await polling.sight(self.context.environment, self.policy)
        if ci_status.tip != fixing.red or not ci_status.red:
            return repair.Confirmed(effect.key, ci_status)
        base = self.assignment.worktree.base if self.assignment.worktree else None
        obstacle = self.occupied() or await run_sync(fixing.go_to, fixing.red, base)
        return repair.Confirmed(effect.key, ci_status, obstacle)

    def vet(self, effect: Vet, author: Mapping[str, str]) -> repair.Vetted:
        fixing, settings, context = self.fixing(author), self.settings, self.context
        changed = sorted(fixing.git.differing(fixing.red, effect.tree))
        if not changed:
            return repair.Vetted(effect.key, fixing.red, "")
        commit = fixing.commit(effect.tree, repair_message(fixing.red))
        patch = text(fixing.git.run("diff-tree", "-p", fixing.red, commit).stdout)
        commands = tuple(check.command for check in settings.checks if check.command)
        rules = commands, settings.guard, settings.allow_test_changes
        guard = Guard(
            fixing.git.folder, self.assignment.subfolder, context.spool, context.environment
        )
        tests = guard.suspects(Swap(effect.key, fixing.red, effect.tree, fixing.ref, *rules))
        workflows = tuple(path for path in changed if path.startswith(WORKFLOWS))[:MAX_PATHS]
        return repair.Vetted(effect.key, commit, context.clean(patch, MAX_DIFF), workflows, *tests)

    async def push(self, effect: Push) -> repair.Confirmed | repair.Pushed:
        fixing = await run_sync(self.fixing)
        if await run_sync(lambda: fixing.published) == effect.commit:
            return repair.Pushed(effect.key)
        ci_status = await polling.sight(self.context.environment, self.policy)
        if ci_status.tip != effect.commit:
            obstacle = await run_sync(fixing.moved_from, effect.commit)
            if obstacle or ci_status.tip != fixing.red or not ci_status.red:
                return repair.Confirmed(effect.key, ci_status, obstacle)
            try:
                return await self.fast_forward(fixing, effect)
            except GitError:
                ci_status = await polling.sight(self.context.environment, self.policy)
                if ci_status.tip == fixing.red:
                    raise
                return repair.Confirmed(effect.key, ci_status)  # Somebody was quicker.
        await run_sync(fixing.publish, effect.commit)
        return repair.Pushed(effect.key)

    async def fast_forward(self, fixing: Fixing, effect: Push) -> repair.Pushed:
        remote = await self.remote()
        if self.cancelled() or time.time() >= self.policy.until:
            await trio.sleep_forever()
        with trio.CancelScope(shield=True):
            await run_sync(remote.push, effect.commit, self.policy.branch)
            await run_sync(fixing.publish, effect.commit)
        return repair.Pushed(effect.key)

    async def shelve(self, effect: Shelve) -> repair.Shelved | repair.Pushed:
        """In a person's checkout, unfinished work cannot be told from theirs, so it stays."""
        ours = bool(self.assignment.worktree or effect.commit)
        clear = ours and self.track_now().conclusion is not None and not self.occupied()

        def shelve() -> repair.Shelved | repair.Pushed:
            fixing = self.fixing()
            if effect.commit and fixing.published == effect.commit:
                return repair.Pushed(effect.key)
            return repair.Shelved(effect.key, fixing.shelve(effect.commit, clear=clear))

        return await run_sync(shelve)
