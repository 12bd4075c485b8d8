"""What holds for every actor. It hands each event on to the audit of its kind."""

from tools.simulator.audits.fleet import FleetAudit
from tools.simulator.audits.parallel import ItemAudit, QueueAudit, WholeAudit
from tools.simulator.audits.promotion import PromotionAudit
from tools.simulator.audits.track import TrackAudit
from tools.simulator.audits.watch import WatchAudit
from treadle.actors.kinds import ACTORS
from treadle.actors.settings import ITEM_MARK, parent_of
from treadle.actors.track.actor import TRACK
from treadle.engine.owner import OWNER
from treadle.engine.replica import Replica, decode


class LogAudit:
    def __init__(self, machine):
        self.machine = machine
        self.tracks, self.fleet, self.watch = {}, FleetAudit(machine), WatchAudit(machine)
        self.promotions, self.owners, self.states = {}, {}, {}
        self.causes = set()
        self.events = 0
        """Those of actors, not counting heartbeats and changes of owner."""

    @property
    def all(self):
        return [*self.tracks.values(), *self.promotions.values(), self.fleet, self.watch]

    @property
    def commanded(self):
        """The tracks that take a person's commands."""
        return {name: audit for name, audit in self.tracks.items() if ITEM_MARK not in name}

    def of(self, stream):
        kind, name, *_ = stream.split("/")
        if kind in ("fleet", "watch"):
            return getattr(self, kind)
        project = self.machine.project
        if kind == "promotion" and project:
            return QueueAudit(project)
        if kind == "promotion":
            return self.promotions.setdefault(name, PromotionAudit(self.machine, name))
        if name not in self.tracks:
            audit = (WholeAudit if name == project.name else ItemAudit) if project else TrackAudit
            self.tracks[name] = audit(self.machine.worlds[name])
        return self.tracks[name]

    def read(self, records, writer):
        """The events of one message."""
        stream, cause = records[0].stream, records[0].cause
        assert (stream, cause) not in self.causes, f"{stream} counted {cause} twice"
        self.causes.add((stream, cause))
        kind, _, name = stream.partition("/")
        actor = ACTORS[kind]
        if actor is OWNER:
            self.owners[name] = OWNER.evolve(None, decode(OWNER, records[-1]))
            self.of(name).changed_hands()
        elif kind not in ("host", "quota"):
            root = f"track/{name.partition('/')[0]}" if kind in ("session", "repair") else stream
            owner = self.owners.get(TRACK.stream(parent_of(name)) if ITEM_MARK in name else root)
            assert cause.startswith("command/") or writer == owner, f"{writer} wrote for {owner}"
            audit = self.of(stream)
            self.events += len(records)
            for record in records:
                event = decode(actor, record)
                self.states[stream] = actor.evolve(self.states.get(stream, actor.initial), event)
                audit.read(record, event, self.states[stream])
            if kind == "track":
                audit.judge_inbox()

    def conclude(self):
        """The log is the truth: a host's state and a saved one are both what its events give."""
        log, saved = self.machine.log, self.machine.saved
        for stream, state in self.states.items():
            actor = ACTORS[stream.partition("/")[0]]
            assert Replica(log, actor, stream, saved).state == state, f"{stream} was saved wrong"
        for host in self.machine.living:
            for stream, state in host.runtime.owned.items():
                assert state == self.states[stream], f"{host.identity.id} is behind on {stream}"
        for audit in self.all:
            audit.conclude()
