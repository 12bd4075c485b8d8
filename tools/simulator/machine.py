"""What outlives every host: the log, the clock, the workspaces, GitHub and the audits."""

from collections import Counter
from itertools import count

import trio

from tools.simulator.audits.log import LogAudit
from tools.simulator.host import SimulatedHost, SimulatedTracks
from tools.simulator.violation import Violation
from tools.simulator.world.github import SimulatedGitHub
from tools.simulator.world.promoting import BaseBranch
from treadle.actors.track.actor import TRACK
from treadle.engine.log.store import LogError, MemoryLog

MISHAPS = {"freeze": 1, "delay": 3, "fail write": 3, "fail effect": 2}
KILLS = 60  # Their weight among the others.
RATES = (0.002, 0.002, 0.02, 0.1, 0.3, 0.4)  # Of mishaps, for each moment that a host passes.


class AuditedLog(MemoryLog):
    def __init__(self, machine):
        super().__init__()
        self.machine, self.lanes = machine, machine.chance.choice([1, 2])

    def append(self, appends, writer=None):
        results = super().append(appends)
        with Violation.of_any_error("an append"):
            for records in results:
                if isinstance(records, list):
                    self.machine.audit.read(records, writer and writer.identity)
        for host in self.machine.living:
            if host is not writer and not self.machine.befalls("lost wake-up", 0.03):
                host.wakeup.set()
        return results


class SavedInMemory(dict):
    load, save = dict.get, dict.__setitem__
    worth_saving = 4  # So that short streams are saved and restored too.

    def __bool__(self):
        return True  # Even when empty, or a replica would take it for no store.


class Machine:
    def __init__(self, nursery, chance, clock):
        self.nursery, self.chance, self.clock = nursery, chance, clock
        self.happened = Counter()
        self.log, self.saved = AuditedLog(self), SavedInMemory()
        self.tracks = SimulatedTracks(self)
        self.github, self.base_branch = SimulatedGitHub(self), BaseBranch(self)
        self.audit = LogAudit(self)
        self.worlds = {}
        self.project = None
        """That of a parallel plan, if the run has one."""
        self.living = []
        self.slots = chance.choice([1, 2, 4])
        self.leased = chance.random() < 0.5
        """Whether hosts notice their replacement at once, as they do on a shared log."""
        self.down_until = 0
        self._pids, self._commands = count(1), count(1)
        self._rate, self._mishaps = 0, []

    async def be_troubled(self):
        """Storms alternate with lulls, in which the work gets far enough to be worth a storm.

        Each run leaves some kinds of mishap out, since one kind can mask another.
        """
        chosen = [kind for kind in MISHAPS if self.chance.random() < 0.5]
        self._mishaps = ["kill"] * KILLS + [kind for kind in chosen for _ in range(MISHAPS[kind])]
        try:
            while True:
                self._rate = self.chance.choice(RATES)
                await trio.sleep(self.chance.choice([1 / 2, 1, 2]))
        finally:
            self._rate = 0

    def mishap(self):
        return self.chance.choice(self._mishaps) if self.chance.random() < self._rate else None

    def befalls(self, trouble, odds):
        if befell := self._rate and self.chance.random() < odds:
            self.happened[trouble] += 1
        return befell

    def start_host(self, kind=SimulatedHost, *arguments, **options):
        self.happened["rival host"] += bool(self.living)
        host = kind(self, next(self._pids), *arguments, **options)
        self.living.append(host)
        self.nursery.start_soon(self._run, host)

    async def _run(self, host):
        await host.live()
        pause = self.chance.choice([0] * 60 + [1 / 4, 1 / 4, 2])
        await trio.sleep_until(max(self.down_until, trio.current_time() + pause))
        if all(other.suspected for other in self.living):
            self.start_host()

    async def command(self, name, command, *, through_host=False):
        """A person's command to a track, typed in a host's terminal or in another."""
        key, stream = str(next(self._commands)), TRACK.stream(name)
        audit = self.audit.of(stream)
        since = len(audit.states) - 1
        if through_host and self.living:
            host = self.living[-1]
            try:
                await host.tell(stream, command, f"command/{key}")
            except LogError:
                host.die()
                return
            host.wakeup.set()
        else:
            self.tracks.command(name, command, key)
        audit.acknowledged(command, f"command/{key}", since)

    def submit(self, actor, name, command):
        """A person's command to a fleet or a watch."""
        cause = f"command/{next(self._commands)}"
        self.tracks.replica_of(actor, name).submit(command, cause, self.clock.now())
