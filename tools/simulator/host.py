"""A production host under the production scheduler, with the moments at which mishaps befall it.

There is a moment before and after each write to the log and each effect, and after each call
that a production performer makes to git or GitHub.
"""

from contextlib import suppress
from types import SimpleNamespace

import trio

from tools.simulator.violation import Violation
from tools.simulator.world.calls import HOST, in_thread
from tools.simulator.world.keepers import SimulatedKeepers
from tools.simulator.world.landing import SimulatedQueueGit, SimulatedWorkerGit, in_owners_thread
from tools.simulator.world.promoting import SimulatedPromotionGit
from tools.simulator.world.repairing import SimulatedRemotes
from tools.simulator.world.watching import SimulatedWatchServices
from tools.simulator.world.workspace import SimulatedWorkspaceGit
from treadle.actors.inbox import Settle
from treadle.actors.kinds import ACTORS
from treadle.actors.track.actor import TRACK
from treadle.actors.track.messages import Resume
from treadle.app.effects.performer import Performer
from treadle.app.fleets.hosted import HostedFleets
from treadle.app.hosting.detached import DetachedTracks
from treadle.app.hosting.items import ParallelPerformer
from treadle.app.hosting.messenger import NO_HOOKS, Messenger
from treadle.app.hosting.runtime import Runtime
from treadle.app.hosting.scheduler import Scheduler
from treadle.app.hosting.slots import Slots
from treadle.app.owners import Owners
from treadle.app.promotion import Promoter, promotable
from treadle.app.tracks import Tracks
from treadle.app.watches.hosted import HostedWatches
from treadle.engine.host import Host, Replaced
from treadle.engine.log.store import LogError
from treadle.engine.owner import HostId
from treadle.engine.presence import Lease
from treadle.errors import Refusal, TreadleError

WRITE_SECONDS = 1 / 64  # Long enough for groups to form.
WAKE_SECONDS = 1 / 16
LEASE_SECONDS = 60

HOME = SimpleNamespace(database=None, machine=None)
"""It has no paths, so production code that reaches for a real file fails."""


class SimulatedProcesses:
    """Its wake-ups do nothing: each append to the simulated log wakes the hosts, or is lost."""

    def __init__(self, machine):
        self.machine = machine

    def alive(self, identity):
        return any(host.identity == identity for host in self.machine.living)

    def lost(self, identity):
        return all(host.identity != identity or host.suspected for host in self.machine.living)

    def suspended(self, identity):
        return False

    def wake(self, identity):
        pass

    def wake_daemon(self):
        pass

    def forget(self, identity):
        pass


class SimulatedTracks(Tracks):
    """Each command is a person's, and has no webhook's address to keep out of the log."""

    def __init__(self, machine):
        super().__init__(HOME, machine.log, machine.saved)
        self.owners = Owners(self.log, self.machines, None, SimulatedProcesses(machine))

    def prepare_command(self, name, command, cause):
        if isinstance(command, Resume | Settle):
            self._lift_limit(name, command, cause)
        return command


class EveryTrack(DetachedTracks):
    """It also stands in for the foreground hosts of the tracks that are not the daemon's."""

    def needs_daemon(self, state):
        return super().needs_daemon(state) if state.settings.detach else not TRACK.finished(state)

    def performer(self, name, state):
        host = HOST.get()
        machine = host.machine

        def make(name, git=SimulatedWorkerGit, thread=in_owners_thread):
            world, assignment = machine.worlds[name], machine.tracks.get(name).assignment
            outside = git(world), SimulatedKeepers(world), SimulatedRemotes(world)
            return Performer(machine.tracks, assignment, *outside, thread)

        if not state.settings.parallel:
            return make(name, SimulatedWorkspaceGit, in_thread)
        git = SimulatedQueueGit(machine.project)
        return ParallelPerformer(host, make, lambda: host.runtime.queue_performer(name, git))


async def with_admission_lock(home, step):
    """Nothing else runs during a step, so it needs no lock."""
    await in_thread(step, HOST.get().machine.tracks)


async def amid_mishaps(host, label, step, *arguments):
    await host.moment("before an effect")
    with Violation.of_any_error(label, TreadleError, OSError):
        result = await step(*arguments)
    await host.moment("after an effect")
    return result


class SimulatedMessenger(Messenger):
    async def _command(self, name, tell, fence):
        label = f"{self.owner_stream} {tell.key}"
        return await amid_mishaps(self.host, label, super()._command, name, tell, fence)


class SimulatedRuntime(Runtime):
    def messenger(self, sender, hooks=NO_HOOKS):
        return SimulatedMessenger(self.host, self.tracks, self.admission_lock, sender, hooks)

    async def own(self, stream, perform, **terms):
        host = self.host

        async def perform_amid_mishaps(effect, report):
            if host.machine.audit.owners[stream] != host.identity:
                raise Violation(f"{host.identity.id} began {effect.key} after it was replaced")
            return await amid_mishaps(host, f"{stream} {effect.key}", perform, effect, report)

        with Violation.of_any_error(f"the hosting of {stream}", Refusal, Replaced, LogError):
            await super().own(stream, perform_amid_mishaps, **terms)
        host.wakeup.set()


class SimulatedHost(Host):
    def __init__(self, machine, pid):
        identity, clock = HostId(f"host-{pid}", pid), machine.clock.now
        super().__init__(
            identity,
            machine.log,
            ACTORS.values(),
            clock=clock,
            write=self.write,
            saved=machine.saved,
        )
        lease = Lease(LEASE_SECONDS) if machine.leased else None
        self.machine = machine
        self.runtime = SimulatedRuntime(machine.tracks, self, None, lease, with_admission_lock)
        self.life = trio.CancelScope()
        self.wakeup = trio.Event()
        self.thaws = self.suspected_until = 0
        self.sent = []

    @property
    def suspected(self):
        """Whether other hosts take it for lost, though it lives."""
        return trio.current_time() < self.suspected_until

    async def live(self):
        HOST.set(self)
        try:
            with self.life:
                async with trio.open_nursery() as nursery:
                    self.begin(nursery)
                    nursery.start_soon(self.beat)
                    await self.listen()
        except* (LogError, Replaced, Refusal) as errors:
            if not (errors.subgroup(LogError) or self.life.cancel_called):
                raise
            self.die()

    def begin(self, nursery):
        runtime = self.runtime
        kinds = (
            EveryTrack(runtime, Slots(self.machine.slots)),
            HostedFleets(runtime),
            HostedWatches(runtime, SimulatedWatchServices),
        )
        Scheduler(runtime, nursery, kinds)

    async def listen(self):
        while True:
            await self.wakeup.wait()
            await trio.sleep_until(max(self.thaws, trio.current_time() + WAKE_SECONDS))
            self.wakeup = trio.Event()
            self.refresh()

    def die(self):
        if not self.life.cancel_called:
            self.life.cancel()
            self.machine.living.remove(self)

    def kill(self, when):
        self.machine.happened.update(("crash", f"crash {when}"))
        self.die()

    def be_replaced(self, rivals, seconds):
        self.suspected_until = max(self.suspected_until, trio.current_time() + seconds)
        for _ in range(rivals):
            self.machine.start_host()

    async def moment(self, when):
        machine, writing = self.machine, when.endswith("an append")
        match None if self.life.cancel_called else machine.mishap():
            case "kill":
                self.kill(when)
            case "freeze":
                machine.happened["frozen host"] += 1
                seconds = machine.chance.choice([2, 10, 70])
                self.thaws = trio.current_time() + seconds
                self.be_replaced(1, seconds)
            case "delay":
                machine.happened["delay"] += 1
                await trio.sleep(3)
            case "fail write" if writing:
                machine.happened[f"failure {when}"] += 1
                raise LogError("the disk is full")
            case "fail effect" if not writing:
                machine.happened[f"failure {when}"] += 1
                raise OSError("the effect failed")
        if self.thaws > trio.current_time():
            await trio.sleep_until(self.thaws)
        if self.life.cancel_called:
            raise LogError("a dead host does nothing")  # Appends are shielded from cancellation.

    async def write(self, group):
        if not self.life.cancel_called:
            await trio.sleep(WRITE_SECONDS)
        await self.moment("before an append")
        results = self.machine.log.append(group, self)
        await self.moment("after an append")
        return results

    async def tell(self, stream, message, cause, fence=None):
        with Violation.of_any_error(f"{stream} {cause}", Refusal, Replaced, LogError):
            version = await super().tell(stream, message, cause, fence)
        if (fence and not cause.startswith("command/")) or self.machine.log.answered(stream, cause):
            self.sent.append((stream, message, cause, fence))
        return version

    async def repeat(self, age):
        """Deliver an old message again, after whatever has come since."""
        if self.sent:
            self.machine.happened["duplicate message"] += 1
            try:
                with suppress(Refusal, Replaced):
                    await super().tell(*self.sent[-1 - age % len(self.sent)])
            except LogError:
                self.die()


class PromotingHost(SimulatedHost):
    """The process of one `treadle promote`. It hosts nothing else, and then exits."""

    def __init__(self, machine, pid, name, *, force):
        super().__init__(machine, pid)
        self.name, self.force = name, force

    def begin(self, nursery):
        nursery.start_soon(self.promote)

    async def promote(self):
        try:
            track, owner = promotable(self.machine.tracks, self.name, force=self.force)
            git = SimulatedPromotionGit(self.machine, self.name)
            promoter = Promoter(self.runtime, track, git)
            request = promoter.request("someone", await git.inspect(), (), force=self.force)
            await promoter.run(request, owner, progress=lambda: None)
        except* (Refusal, OSError):
            self.machine.happened["promote command refused"] += 1
        self.die()
