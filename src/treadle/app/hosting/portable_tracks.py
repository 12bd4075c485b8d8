"""Tracks that may run on any machine: moving one to this machine, and keeping its lease."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from hashlib import blake2b
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NoReturn

import trio
from msgspec.structs import replace

from treadle.actors.settings import Assignment, RemoteRepository, Settings
from treadle.actors.track.actor import TRACK
from treadle.actors.track.messages import Move
from treadle.actors.track.state import Track
from treadle.actors.track.workspace_move import may_move
from treadle.adapters.git.repository import Repository
from treadle.adapters.home import Home
from treadle.adapters.sandbox import SandboxPaths, vet_sandbox
from treadle.app import environments
from treadle.app.hosting.roster import daemons_on
from treadle.app.starting import preflight
from treadle.app.starting.request import new_id
from treadle.app.tracks import Tracks
from treadle.engine.host import Host
from treadle.engine.jobs.keeper import grant_lease, read_clocks
from treadle.engine.log.store import Fence
from treadle.engine.owner import OWNER
from treadle.engine.presence import Lease
from treadle.engine.replica import decode
from treadle.errors import TreadleError

LEASE_MARGIN = 1 / 4  # Of a lease: the keeper's time to end an agent before anyone may take over.
LEASE_LOOKS = 12  # In a lease's length, so that the file never lags far behind a renewal.


def clone_folder(home: Home, source: RemoteRepository) -> Path:
    return home.clone(f"{blake2b(source.url.encode(), digest_size=8).hexdigest()}.git")


def move_here(home: Home, track: Track) -> Move:
    """Nothing is made yet: the track's preparation fetches what it needs."""
    old = track.assignment
    assert old.anywhere
    assert old.worktree
    unique = new_id(old.name)
    here = replace(
        old,
        id=unique,
        workspace=str(home.worktree(unique)),
        worktree=replace(old.worktree, repository=str(clone_folder(home, old.anywhere))),
        machine=home.machine,
    )
    return Move(
        here,
        track.remote.checkpoint.tree if track.remote.checkpoint else old.first_commit,
        taken_over=True,
    )


def is_elsewhere(tracks: Tracks, track: Track) -> bool:
    """Whether it would have to be moved to this machine."""
    machine = track.assignment.machine
    return bool(track.assignment.anywhere) and (
        machine is None or not tracks.machines.is_here(machine)
    )


def may_move_here(tracks: Tracks, track: Track) -> bool:
    """For a track that no host holds. Its own machine comes first, since that has all its work."""
    if (machine := track.assignment.machine) and daemons_on(tracks, machine):
        return False
    return may_move(track) and has_agent_and_sandbox(tracks.home, track)


def has_agent_and_sandbox(home: Home, track: Track) -> bool:
    """Whether this machine has the track's agents and its sandbox."""
    settings, environment = track.settings, environments.load(home, track.assignment)
    commands = (agent.command for _, _, agent in preflight.agents_of(settings))
    programs = (word for command in commands for word in (command or "").split()[:1])
    in_repository = any("/" in program and program[0] not in "/~$" for program in programs)
    try:
        preflight.vet_agent(settings, None if in_repository else home.path, environment)
        vet_sandbox_in_scratch(home, settings, environment)
    except TreadleError:
        return False
    return True


def vet_sandbox_in_scratch(home: Home, settings: Settings, environment: Mapping[str, str]) -> None:
    if settings.containment.sandboxed:
        with TemporaryDirectory() as scratch:
            stand_in = Repository(Path(scratch), environment)
            stand_in.run("init", "--quiet", "--template=")
            sandbox_paths = SandboxPaths(stand_in.folder, home)
            vet_sandbox(settings.containment, sandbox_paths, stand_in.folder, environment)


@asynccontextmanager
async def ownership_hook(
    tracks: Tracks, host: Host, held: Lease | None, stream: str, fence: Fence
) -> AsyncIterator[None]:
    """Bring a track to this machine if it is not here, and keep its lease while it is hosted."""
    kind, _, name = stream.partition("/")
    if kind != TRACK.kind:
        yield
        return
    track = tracks.get(name)
    if is_elsewhere(tracks, track):
        await trio.sleep(leased_elsewhere(tracks, track.assignment, fence))
        await host.tell(stream, move_here(tracks.home, track), f"claim/{fence.version}", fence)
        track = tracks.get(name)
    if held is None or (path := lease_file(tracks.home, track.assignment, held)) is None:
        yield
        return
    async with trio.open_nursery() as nursery:
        nursery.start_soon(keep_lease, path, held, partial(host.require_owner, fence))
        yield
        nursery.cancel_scope.cancel()


def leased_elsewhere(tracks: Tracks, assignment: Assignment, fence: Fence) -> float:
    """Seconds for which the old machine's keepers may still let a just acquired track work.

    Mostly none. But a host that was found lost may renew its lease, and pass that on, before the
    acquisition commits. It passes on no later renewal, so the lease that it has now is the bound.
    """
    if tracks.leases is None or assignment.machine is None or not assignment.pushes:
        return 0
    owners = (decode(OWNER, record).host for record in tracks.log.read(fence.stream))
    there = {host for host in owners if tracks.machines.same(assignment.machine, host.machine)}
    return tracks.leases.remaining(there)


def lease_file(home: Home, assignment: Assignment, held: Lease | None) -> Path | None:
    """Only a track that could continue elsewhere must stop here when this host's lease lapses."""
    return home.spool(assignment.id) / "lease" if held and assignment.pushes else None


async def keep_lease(path: Path, held: Lease, require_owner: Callable[[], None]) -> NoReturn:
    """Pass the host's lease on to one track's keepers, for as long as the track is the host's."""
    path.parent.mkdir(parents=True, exist_ok=True)
    while True:
        # In this order, neither a freeze nor a lease won back after a take-over extends anything.
        since, left = read_clocks(), held.remaining()
        require_owner()
        grant_lease(path, since, left - held.seconds * LEASE_MARGIN)
        await trio.sleep(held.seconds / LEASE_LOOKS)
