"""Performing a repair's effects, with GitHub and in its track's workspace."""

import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

import trio
from trio.to_thread import run_sync

from treadle.actors.base import Value
from treadle.actors.ci import Observe, Sighted
from treadle.actors.errands import Trigger
from treadle.actors.repair import messages as m
from treadle.actors.repair.pending import Confirm, Gather, Push, Rerun, Shelve, Step, Vet
from treadle.actors.track.pending import Swap
from treadle.actors.track.state import Track
from treadle.github import checks, evidence, polling
from treadle.github.git import authorship, for_transfer
from treadle.github.repositories import connect
from treadle.runtime.host import Report
from treadle.service.effects.site import Site
from treadle.service.starting.occupancy import occupant_of
from treadle.service.starting.worktrees import is_absent, linked_tree
from treadle.service.tracks import Tracks
from treadle.text.git_names import repair_message
from treadle.workspace.fixes import Fixing
from treadle.workspace.git import GitError, text
from treadle.workspace.guard import MAX_DIFF, MAX_PATHS, Guard
from treadle.workspace.remotes import Remote, fetched_ref
from treadle.workspace.repository import Repository

WORKFLOWS = (".github/workflows/", ".github/actions/")


async def perform(tracks: Tracks, site: Site, effect: Observe | Step, report: Report) -> Value:
    if isinstance(effect, Observe):
        await observe(site, effect, report)
    repairer = Repairer(tracks, site, effect.trigger)
    match effect:
        case Rerun(key, trigger):
            github = await connect(site.environment, trigger.mandate.github)
            return m.Reran(key, await checks.rerun(github, trigger.failures))
        case Gather(key, trigger, failures):
            github = await connect(site.environment, trigger.mandate.github)
            return m.Gathered(key, await evidence.gather(github, failures, site.redact))
        case Confirm():
            return await repairer.confirm(effect)
        case Vet():
            github = await connect(site.environment, effect.trigger.mandate.github)
            return await run_sync(repairer.vet, effect, await authorship(github))
        case Push():
            return await repairer.push(effect)
        case Shelve():
            return await repairer.shelve(effect)
    raise TypeError(f"nothing performs {effect}")


async def observe(site: Site, effect: Observe, report: Report) -> NoReturn:
    """A report's id is random: a count would begin again with each host, and repeat an old id."""
    await polling.follow(
        site.environment,
        effect.mandate,
        lambda sighting: report(os.urandom(8).hex(), Sighted(effect.key, sighting)),
    )


class Repairer:
    def __init__(self, tracks: Tracks, site: Site, trigger: Trigger) -> None:
        self.tracks, self.site, self.trigger, self.mandate = tracks, site, trigger, trigger.mandate
        track = self.track_now()
        self.assignment, self.settings = track.assignment, track.settings

    def track_now(self) -> Track:
        return self.tracks.get(self.trigger.track)

    def fixing(self, variables: Mapping[str, str] = {}) -> Fixing:
        assignment, trigger = self.assignment, self.trigger
        if is_absent(assignment):
            linked_tree(assignment, self.site.environment).make(assignment.first_commit)
        git = Repository(Path(assignment.workspace), {**self.site.environment, **variables})
        return Fixing(git, self.track_now(), trigger.sha, trigger.number)

    async def remote(self) -> Remote:
        github = await connect(self.site.environment, self.mandate.github)
        environment = await for_transfer(github, self.site.environment)
        repository = Repository(Path(self.assignment.repository), environment)
        return Remote(repository, self.mandate.remote)

    def occupied(self) -> str:
        occupant = occupant_of(self.tracks, self.assignment.workspace)
        other = occupant and occupant.name != self.trigger.track and occupant.name
        return f"The track {other} is at work in {self.assignment.workspace}." if other else ""

    async def confirm(self, effect: Confirm) -> m.Confirmed:
        """GitHub is asked last, so that its answer is fresh."""
        fixing = await run_sync(self.fixing)
        sighting = await polling.sight(self.site.environment, self.mandate)
        if sighting.tip == fixing.red and not await run_sync(fixing.git.commit, fixing.red):
            remote, fetched = await self.remote(), fetched_ref(self.trigger.track)
            await run_sync(remote.fetch, self.mandate.branch, fetched)
            sighting = await polling.sight(self.site.environment, self.mandate)
        if sighting.tip != fixing.red or not sighting.red:
            return m.Confirmed(effect.key, sighting)
        base = self.assignment.worktree.base if self.assignment.worktree else None
        obstacle = self.occupied() or await run_sync(fixing.go_to, fixing.red, base)
        return m.Confirmed(effect.key, sighting, obstacle)

    def vet(self, effect: Vet, author: Mapping[str, str]) -> m.Vetted:
        fixing, settings, site = self.fixing(author), self.settings, self.site
        changed = sorted(fixing.git.differing(fixing.red, effect.tree))
        if not changed:
            return m.Vetted(effect.key, fixing.red, "")
        commit = fixing.commit(effect.tree, repair_message(fixing.red))
        patch = text(fixing.git.run("diff-tree", "-p", fixing.red, commit).stdout)
        commands = tuple(check.command for check in settings.checks if check.command)
        rules = commands, settings.guard, settings.allow_test_changes
        guard = Guard(fixing.git.folder, self.assignment.subfolder, site.spool, site.environment)
        tests = guard.suspects(Swap(effect.key, fixing.red, effect.tree, fixing.ref, *rules))
        workflows = tuple(path for path in changed if path.startswith(WORKFLOWS))[:MAX_PATHS]
        return m.Vetted(effect.key, commit, site.clean(patch, MAX_DIFF), workflows, *tests)

    async def push(self, effect: Push) -> m.Confirmed | m.Pushed:
        fixing = await run_sync(self.fixing)
        if await run_sync(lambda: fixing.published) == effect.commit:
            return m.Pushed(effect.key)
        sighting = await polling.sight(self.site.environment, self.mandate)
        if sighting.tip != effect.commit:
            obstacle = await run_sync(fixing.moved_from, effect.commit)
            if obstacle or sighting.tip != fixing.red or not sighting.red:
                return m.Confirmed(effect.key, sighting, obstacle)
            try:
                return await self.fast_forward(fixing, effect)
            except GitError:
                sighting = await polling.sight(self.site.environment, self.mandate)
                if sighting.tip == fixing.red:
                    raise
                return m.Confirmed(effect.key, sighting)  # Somebody was quicker.
        await run_sync(fixing.publish, effect.commit)
        return m.Pushed(effect.key)

    async def fast_forward(self, fixing: Fixing, effect: Push) -> m.Pushed:
        remote = await self.remote()
        # What ended the mandate while there was no host is still on its way to the repair.
        if not self.track_now().repairs.in_force or time.time() >= self.mandate.until:
            await trio.sleep_forever()
        with trio.CancelScope(shield=True):
            await run_sync(remote.push, effect.commit, self.mandate.branch)
            await run_sync(fixing.publish, effect.commit)
        return m.Pushed(effect.key)

    async def shelve(self, effect: Shelve) -> m.Shelved | m.Pushed:
        """In a person's checkout, unfinished work cannot be told from theirs, so it stays."""
        ours = bool(self.assignment.worktree or effect.commit)
        clear = ours and self.track_now().conclusion is not None and not self.occupied()

        def shelve() -> m.Shelved | m.Pushed:
            fixing = self.fixing()
            if effect.commit and fixing.published == effect.commit:
                return m.Pushed(effect.key)
            return m.Shelved(effect.key, fixing.shelve(effect.commit, clear=clear))

        return await run_sync(shelve)
