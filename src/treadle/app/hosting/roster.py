"""The hosts of a log: known by their locks on this machine, and by their leases on all."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from treadle.actors.track.actor import TRACK
from treadle.actors.watch.actor import WATCH
from treadle.app.hosting.slots import holds_slot
from treadle.app.tracks import Tracks
from treadle.engine.actor import Actor
from treadle.engine.owner import OWNER, Machine
from treadle.engine.presence import Locks
from treadle.engine.replica import Replica, UnreadableStream
from treadle.views.hosts import HostCard, HostStatus


class KnownHost(NamedTuple):
    card: HostCard
    alive: bool
    renewed: datetime | None = None


def known_hosts(tracks: Tracks) -> Iterator[KnownHost]:
    locks = Locks(tracks.home.hosts)
    if tracks.leases is None:
        for text in locks.cards():
            with suppress(msgspec.DecodeError):  # It is being written.
                if locks.alive((card := msgspec.json.decode(text, type=HostCard)).host):
                    yield KnownHost(card, alive=True)
        return
    for text, renewed, leased in tracks.leases.all():
        card = msgspec.json.decode(text, type=HostCard)
        yield KnownHost(
            card,
            locks.alive(card.host) if tracks.machines.is_here(card.host.machine) else leased,
            renewed,
        )


def daemons_on(tracks: Tracks, machine: Machine | None) -> list[HostCard]:
    """Its daemon, if that lives."""
    return [
        card
        for card, alive, _ in known_hosts(tracks)
        if alive
        and card.max_running is not None
        and tracks.machines.same(machine, card.host.machine)
    ]


def listing(tracks: Tracks) -> list[HostStatus]:
    """Of the hosts that are gone, only those that something still waits for."""
    owned = defaultdict(list)
    for stream in tracks.log.streams(OWNER.stream("")):
        with suppress(UnreadableStream):
            if owner := Replica(tracks.log, OWNER, stream).state:
                owned[owner.id].append(stream.removeprefix(OWNER.stream("")))

    def held(card: HostCard, actor: Actor[Any]) -> tuple[str, ...]:
        streams = (stream.partition("/") for stream in owned[card.host.id])
        return tuple(name for kind, _, name in streams if kind == actor.kind)

    hosts = (
        HostStatus(
            id=card.host.id,
            machine=card.host.machine.label if card.host.machine else "",
            here=tracks.machines.is_here(card.host.machine),
            pid=card.host.pid,
            alive=alive,
            renewed_at=renewed,
            max_running=card.max_running,
            running=sum(map(holds_slot, map(tracks.get, held(card, TRACK)))),
            agents=card.agents,
            tracks=held(card, TRACK),
            watches=held(card, WATCH),
        )
        for card, alive, renewed in known_hosts(tracks)
        if alive or owned[card.host.id]
    )
    return sorted(hosts, key=lambda host: (host.machine, host.pid))
