"""Recording a fleet. The daemon then starts its rivals."""

import time
from collections.abc import Collection, Iterator, Sequence
from itertools import count, cycle
from typing import NamedTuple

from treadle.actors.agent import agent_named
from treadle.actors.fleet.actor import FLEET
from treadle.actors.fleet.decide import MIN_SIZE, check_size
from treadle.actors.fleet.messages import StartFleet
from treadle.actors.fleet.pending import pending
from treadle.actors.fleet.state import Fleet
from treadle.actors.track.messages import Start
from treadle.errors import TreadleError
from treadle.process.bell import ring
from treadle.runtime.presence import locked
from treadle.runtime.replica import Replica
from treadle.service.notifications.webhooks import fit_to_record
from treadle.service.settings import config
from treadle.service.starting import admission, preflight, worktrees
from treadle.service.starting.admission import Admitted
from treadle.service.starting.preparation import Request, free_name, prepare
from treadle.service.tracks import Tracks, command_id
from treadle.text.values import text
from treadle.workspace.git import Location, locate
from treadle.workspace.worktrees import Repository

USUAL_SIZE = 3


class Lineup(NamedTuple):
    size: int
    variants: Sequence[config.Layer] = ()
    """Flags that the rivals take in turn, over the request's."""
    first_wins: bool = False


def line_up(size: int | None, variants: Sequence[config.Layer], first_wins: bool) -> Lineup:
    size = size or (len(variants) if len(variants) >= MIN_SIZE else USUAL_SIZE)
    if len(variants) > size:
        raise ValueError(f"--rival is given {len(variants)} times, but --size is {size}.")
    return Lineup(size, variants, first_wins)


def read_rival(typed: str) -> config.Layer:
    """AGENT, AGENT@MODEL or @MODEL. A command is taken whole, since it may hold an @."""
    spelling = text(typed)
    if command := agent_named(spelling).command:
        return {"agent_command": command}
    agent, _, model = (spelling, "", "") if spelling.startswith("acp:") else spelling.partition("@")
    if not agent and not model:
        raise ValueError("it must be AGENT, AGENT@MODEL, @MODEL or command:CMD")
    return {key: value for key, value in (("agent", agent), ("model", model)) if value}


def replica(tracks: Tracks, name: str) -> Replica[Fleet]:
    return Replica(tracks.log, FLEET, FLEET.stream(name))


def every(tracks: Tracks) -> list[Fleet]:
    streams = tracks.log.streams(FLEET.stream(""))
    return [Replica(tracks.log, FLEET, stream).state for stream in streams]


def start(tracks: Tracks, request: Request, lineup: Lineup, key: str | None = None) -> Admitted:
    """Record a fleet, or find the one that this same command recorded before."""
    check_size(lineup.size)
    if request.flags.get("worktree") is False:
        raise TreadleError("each rival needs a worktree of its own. Leave out --no-worktree.")
    if request.name is not None:
        preflight.check_name(f"{request.name}-{lineup.size}")
    request = request._replace(flags={**request.flags, "worktree": True, "detach": True})
    location = locate(request.folder, request.environment)
    with locked(tracks.home.admission):
        fleets, cause = every(tracks), command_id(key)
        for one in fleets:
            if tracks.log.answered(FLEET.stream(one.name), cause):
                return Admitted(one.name, new=False)
        if fleet := repeated(tracks, fleets, request, location):
            return go_on(fleet, request, lineup, location)
        taken = {*tracks.names(), *(name for fleet in fleets for name in names_of(fleet))}
        name = choose_name(request, lineup.size, taken)
        location = admission.apart_from_home(tracks.home, location, request)
        prepared = [
            prepare(rival, location, tracks.home, taken)
            for rival in rival_requests(request, name, lineup)
        ]
        for rival in prepared:
            admission.admit(tracks.home, rival.start, request)
        starts = tuple(fit_to_record(tracks.home, rival.start) for rival in prepared)
        command = StartFleet(name, starts, lineup.first_wins)
        replica(tracks, name).submit(command, cause, time.time())
    ring(tracks.home.daemon_bell)
    warnings = dict.fromkeys(warning for rival in prepared for warning in rival.warnings)
    return Admitted(name, new=True, warnings=tuple(warnings))


def go_on(fleet: Fleet, request: Request, lineup: Lineup, location: Location) -> Admitted:
    repository, size = Repository(location.root, request.environment), len(fleet.rivals)
    warnings = worktrees.unheeded(fleet.name, fleet.rivals[0].assignment, request.flags, repository)
    if size != lineup.size:
        warnings += (f"{fleet.name} keeps its {size} rivals. For more, give a new --name.",)
    return Admitted(fleet.name, new=False, warnings=warnings)


def names_of(fleet: Fleet) -> list[str]:
    return [fleet.name, *(rival.assignment.name for rival in fleet.rivals)]


def rival_names(fleet: str, size: int) -> list[str]:
    return [f"{fleet}-{number}" for number in range(1, size + 1)]


def rival_requests(request: Request, fleet: str, lineup: Lineup) -> Iterator[Request]:
    variants = cycle(lineup.variants or [{}])
    for name in rival_names(fleet, lineup.size):
        flags = config.overlay(config.overlay({}, request.flags), next(variants))
        yield request._replace(name=name, flags=flags, fleet=fleet)


def choose_name(request: Request, size: int, taken: Collection[str]) -> str:
    def clash(name: str) -> str | None:
        return next((one for one in (name, *rival_names(name, size)) if one in taken), None)

    if request.name is None:
        stem = free_name(request.task or "fleet", ())
        names = (stem if number == 1 else f"{stem}-fleet{number}" for number in count(1))
        return next(name for name in names if not clash(name))
    if used := clash(request.name):
        raise TreadleError(f"the name {used} belongs to another task. Choose another --name.")
    return request.name


def repeated(
    tracks: Tracks, fleets: Sequence[Fleet], request: Request, location: Location
) -> Fleet | None:
    """The fleet on this task that has the request's name or, with no name, is unfinished."""

    def meant(fleet: Fleet) -> bool:
        if request.name is not None:
            return fleet.name == request.name
        return bool(pending(fleet)) or not all(tracks.get(one).conclusion for one in fleet.started)

    same = (fleet for fleet in fleets if same_work(tracks, fleet.rivals[0], request, location))
    return next(filter(meant, same), None)


def same_work(tracks: Tracks, rival: Start, request: Request, location: Location) -> bool:
    here = rival.assignment.repository == str(location.root) and tracks.is_here(
        rival.assignment.machine
    )
    return here and admission.same_task(rival.assignment, request)
