"""The second implementation of a track's `Remotes`, and of a repair's `Ci` and `RepairGit`."""

import trio

from tools.simulator.world.calls import CALL_SECONDS, blocking, in_thread
from tools.simulator.world.checkout import Fixing, files_of
from treadle.actors import repair

PUSH_SECONDS = 1
ECHOES = 3  # The looks after a change, each of which reports it again.


class SimulatedRemotes:
    """No simulated track moves between machines, so there are no checkpoints."""

    def __init__(self, world):
        self.world = world

    def ci(self):
        return SimulatedCi(self.world)

    def repair_git(self, trigger):
        return SimulatedRepairGit(self.world, trigger)


class SimulatedCi:
    def __init__(self, world):
        self.remote, self.happened = world.remote, world.machine.happened

    async def status(self, policy):
        """The answer is a little old when it arrives."""
        ci_status = self.remote.ci_status()
        await trio.sleep(CALL_SECONDS)
        return ci_status

    async def follow(self, policy, tell):
        told, times = None, 0
        while True:
            ci_status = await self.status(policy)
            told, times = ci_status, times + 1 if ci_status == told else 0
            if times <= ECHOES:
                self.happened["duplicate CI status"] += times > 0 and ci_status.red
                await tell(ci_status)
            await trio.sleep(policy.poll_interval)

    async def rerun(self, trigger):
        await trio.sleep(CALL_SECONDS)
        self.remote.require_access()
        if len(self.remote.runs[trigger.sha]) == trigger.failures[0].run_attempt:
            self.remote.run(trigger.sha)
        return True

    async def evidence(self, trigger, failures):
        await trio.sleep(4 * CALL_SECONDS)
        self.remote.require_access()
        return f"The log of {trigger.sha}."


class SimulatedRepairGit:
    """The checkout shares its commits with the remote, so there is never one to fetch."""

    def __init__(self, world, trigger):
        self.world, self.trigger = world, trigger
        self.fixing = Fixing(world, trigger.sha, trigger.number)

    @blocking
    def open(self):
        """A simulated worktree is never removed."""

    @blocking
    def has_red_commit(self):
        return True

    @blocking
    def check_out_red_commit(self):
        worktree = self.world.audit.track.assignment.worktree
        return self.fixing.go_to(self.trigger.sha, worktree and worktree.base)

    async def vet(self, effect):
        await trio.sleep(CALL_SECONDS)
        red, files = self.trigger.sha, files_of(effect.tree)
        if files == self.world.commits[red].files:
            return repair.Vetted(effect.key, red, "")
        commit = await in_thread(self.fixing.commit, files)
        return repair.Vetted(effect.key, commit, "diff", ("ci.yml",) * edits_workflow(commit))

    @blocking
    def moved_from(self, fix):
        return self.fixing.moved_from(fix)

    async def sign_in(self):
        await trio.sleep(CALL_SECONDS)

    @blocking
    async def push(self, fix):
        self.world.audit.repairs.judge_push(self.trigger, fix)
        await trio.sleep(PUSH_SECONDS)
        self.world.remote.receive(fix)
        self.world.audit.repairs.pushed()

    @blocking
    def is_published(self, fix):
        return self.fixing.published == fix

    @blocking
    def mark_published(self, fix):
        self.fixing.publish(fix)

    @blocking
    def set_aside(self, effect, *, clear):
        if effect.commit and self.fixing.published == effect.commit:
            return repair.Pushed(effect.key)
        return repair.FixSaved(effect.key, self.fixing.set_aside(effect.commit, clear=clear))


def edits_workflow(commit):
    return int(commit) % 5 == 4
