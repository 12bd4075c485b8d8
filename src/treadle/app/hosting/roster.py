"""The hosts of a log: known by their locks on this machine, and by their leases on all."""

import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
import trio

from treadle.actors.track.actor import TRACK
from treadle.actors.watch.actor import WATCH
from treadle.adapters.agents.registry import PROGRAMS
from treadle.adapters.home import Home
from treadle.app import watch_clones
from treadle.app.hosting.slots import Slots, holds_slot
from treadle.app.tracks import Tracks
from treadle.engine.actor import Actor
from treadle.engine.owner import OWNER, HostId, Machine
from treadle.engine.presence import Lease, Locks
from treadle.engine.replica import Replica, UnreadableStream
from treadle.errors import TreadleError
from treadle.text.durations import parse_duration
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


# What a host says of itself, and the lease by which other machines know that it lives.


LEASE_VARIABLE = "TREADLE_LEASE"
LEASE_SECONDS = 60  # Longer than load or a database's restart explains.
SHORTEST_LEASE = 1  # Its renewals must leave the host time for other work.


def host_card(home: Home, host: HostId, slots: Slots | None) -> str:
    card = HostCard(host)
    if slots:
        agents = tuple(name for name, program in PROGRAMS.items() if shutil.which(program))
        card = HostCard(host, slots.limit, agents, watch_clones.registered(home))
    return msgspec.json.encode(card).decode()


def lease_seconds() -> float:
    try:
        seconds = parse_duration(os.environ.get(LEASE_VARIABLE, "").strip() or str(LEASE_SECONDS))
    except ValueError as error:
        raise TreadleError(f"{LEASE_VARIABLE}: {error}") from error
    if seconds < SHORTEST_LEASE:
        raise TreadleError(f"{LEASE_VARIABLE} is too short. Give {SHORTEST_LEASE}s or more.")
    return seconds


async def take_lease(
    home: Home, host: HostId, card: Callable[[], str], nursery: trio.Nursery
) -> Lease | None:
    """None with SQLite. Otherwise it holds on return, before the host owns anything."""
    if not home.database:
        return None
    from treadle.engine.cluster import hold_lease  # psycopg is an extra.

    lease = Lease(lease_seconds())
    await nursery.start(hold_lease, home.database, host, lease, card)
    return lease
