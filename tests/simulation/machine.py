"""Real hosts on one log and a virtual clock, with the mishaps that befall them."""

from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import count
from typing import Literal

import trio

from tests.simulation.audit import Audit
from tests.simulation.world import HANDLERS
from treadle.actors.owner import OWNER, HostId
from treadle.actors.quota import QUOTA
from treadle.actors.repair.actor import REPAIR
from treadle.actors.session.actor import SESSION
from treadle.actors.track.actor import TRACK
from treadle.errors import Refusal
from treadle.log.memory import MemoryLog
from treadle.log.store import LogError
from treadle.runtime.host import Deposed, Host
from treadle.runtime.replica import Replica
from treadle.workspace.git import GitError

WRITE_SECONDS = 1 / 64  # Long enough for groups to form. Exact in binary, as all times here are.
FREEZE_SECONDS = 70

PERFORMER = ContextVar("performer")
"""The host of the effect at hand, for a handler that has moments of its own."""


@dataclass(frozen=True)
class Mishap:
    """Befalls the host that passes a moment. There is one before and after each write or effect."""

    after: int
    """The moments that pass untroubled since the last mishap."""
    kind: Literal["kill", "freeze", "delay", "fail write", "fail effect"]


class Violation(BaseException):
    """A guarantee is broken. A host would take an `Exception` for a mere fault."""


class Machine:
    def __init__(self, nursery, worlds, mishaps, audit=Audit):
        self.nursery = nursery
        self.worlds = worlds
        self.mishaps = list(mishaps)
        self.moments = 0
        self.log = MemoryLog()
        self.audits = {name: audit(self.log, name, world) for name, world in worlds.items()}
        self.hosts = []
        self.down_until = 0
        self.commands = count(1)

    @property
    def living(self):
        return [host for host in self.hosts if not host.life.cancel_called]

    def owner(self, name):
        return Replica(self.log, OWNER, OWNER.stream(TRACK.stream(name))).state

    def hosted(self, name):
        owner = self.owner(name)
        return any(host.identity == owner for host in self.living)

    def start_host(self, names):
        host = SimulatedHost(self, len(self.hosts) + 1)
        self.hosts.append(host)
        self.nursery.start_soon(host.live, {name: self.owner(name) for name in names})

    def revive(self):
        if orphans := [name for name in self.worlds if not self.hosted(name)]:
            self.start_host(orphans)

    def mishap(self, during):
        self.moments += 1
        if not self.mishaps or self.moments <= self.mishaps[0].after:
            return None
        if self.mishaps[0].kind not in ("kill", "freeze", "delay", f"fail {during}"):
            return None
        self.moments = 0
        return self.mishaps.pop(0).kind

    def appended(self, writer=None):
        for audit in self.audits.values():
            audit.catch_up(writer)
        for host in self.living:
            self.nursery.start_soon(host.wake)

    async def command(self, name, command, *, through_host=False):
        """A person's command, typed in a host's terminal or in another."""
        stream, cause = TRACK.stream(name), f"command/{next(self.commands)}"
        audit = self.audits[name]
        since = len(audit.states) - 1
        if through_host and self.living:
            host = self.living[-1]
            try:
                await host.tell(stream, command, cause)
            except LogError:
                host.life.cancel()
                return
        else:
            Replica(self.log, TRACK, stream).submit(command, cause, trio.current_time())
            self.appended()
        audit.acknowledged(command, cause, since)


class SimulatedHost(Host):
    def __init__(self, machine, pid):
        identity = HostId(f"host-{pid}", pid)
        actors = (TRACK, SESSION, QUOTA, REPAIR)
        super().__init__(identity, machine.log, actors, clock=trio.current_time, write=self.write)
        self.machine = machine
        self.life = trio.CancelScope()
        self.thaws = 0
        self.sent = []
        self.states = {}

    async def live(self, owners):
        try:
            with self.life:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self.beat)
                    for name, owner in owners.items():
                        nursery.start_soon(self.attend, name, owner)
        except* LogError:
            self.life.cancel()
        if self.machine.mishaps:
            await trio.sleep(self.identity.pid % 3)
        await trio.sleep_until(self.machine.down_until)
        self.machine.revive()

    async def attend(self, name, replacing):
        async def perform(effect, report):
            if self.machine.audits[name].owner != self.identity:
                raise Violation(f"{self.identity} began {effect.key} after it was replaced")
            await self.moment("effect")
            PERFORMER.set(self)
            try:
                result = await HANDLERS[type(effect)](self.machine.worlds[name], effect, report)
            except (LogError, Deposed, OSError, GitError):
                raise
            except Exception as broken:
                raise Violation(effect.key) from broken
            await self.moment("effect")
            return result

        def note(state):
            self.states[name] = state
            return False

        try:
            await self.own(TRACK.stream(name), perform, replacing=replacing, until=note)
        except* (Refusal, Deposed):
            pass  # A rival has this track. The host goes on with its others.

    async def moment(self, during):
        match self.machine.mishap(during):
            case "kill":
                self.life.cancel()
            case "freeze":
                self.thaws = trio.current_time() + FREEZE_SECONDS
                self.machine.start_host(self.states)
            case "delay":
                await trio.sleep(3)
            case "fail write":
                raise LogError("the disk is full")
            case "fail effect":
                raise OSError("the effect failed")
        await trio.sleep_until(self.thaws)
        if self.life.cancel_called:
            raise LogError("a dead host does nothing")  # Appends are shielded from cancellation.

    async def write(self, group):
        await trio.sleep(WRITE_SECONDS)
        await self.moment("write")
        results = self.machine.log.append(group)
        try:
            self.machine.appended(self.identity)
        except Exception as broken:
            raise Violation from broken
        await self.moment("write")
        return results

    async def wake(self):
        await trio.sleep_until(max(self.thaws, trio.current_time() + 4 * WRITE_SECONDS))
        self.refresh()

    async def tell(self, stream, message, cause, fence=None):
        version = await super().tell(stream, message, cause, fence)
        if fence or self.machine.log.answered(stream, cause):
            self.sent.append((stream, message, cause, fence))
        return version

    async def repeat(self, age):
        """Deliver an old message again, after whatever has come since."""
        if self.sent:
            try:
                with suppress(Refusal, Deposed):
                    await super().tell(*self.sent[-1 - age % len(self.sent)])
            except LogError:
                self.life.cancel()
