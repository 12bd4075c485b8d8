"""Choosing a fleet's rivals and recording it. The daemon then starts them."""

from collections.abc import Collection, Iterator, Sequence
from itertools import cycle
from typing import NamedTuple

from treadle.actors.agent import agent_named, split_model
from treadle.actors.fleet import FLEET, MIN_SIZE, Fleet, StartFleet, check_size, pending
from treadle.actors.track.messages import Start
from treadle.adapters.git.git import Location, locate
from treadle.adapters.git.repository import Repository
from treadle.adapters.notify.webhooks import without_webhook_url
from treadle.app import renames, worktrees
from treadle.app.settings import config
from treadle.app.starting.request import StartRequest, StartResult, check_name, numbered, stem_of
from treadle.app.starting.resume import same_task
from treadle.app.starting.start import authorise_and_set_up, build_start, exclude_home
from treadle.app.tracks import Tracks, command_id
from treadle.engine.presence import locked
from treadle.errors import TreadleError
from treadle.text.values import text

DEFAULT_SIZE = 3


class Lineup(NamedTuple):
    size: int
    variants: Sequence[config.Layer] = ()
    """Flags that the rivals take in turn, over the request's."""
    first_wins: bool = False


def line_up(size: int | None, variants: Sequence[config.Layer], first_wins: bool) -> Lineup:
    size = size or (len(variants) if len(variants) >= MIN_SIZE else DEFAULT_SIZE)
    if len(variants) > size:
        raise ValueError(f"--rival is given {len(variants)} times, but --size is {size}.")
    return Lineup(size, variants, first_wins)


def read_rival(typed: str) -> config.Layer:
    """AGENT, AGENT@MODEL or @MODEL."""
    spelling = text(typed)
    if command := agent_named(spelling).command:
        return {"agent_command": command}
    agent, model = split_model(spelling)
    if not agent and not model:
        raise ValueError("it must be AGENT, AGENT@MODEL, @MODEL or command:CMD")
    return {key: value for key, value in (("agent", agent), ("model", model)) if value}


def rival_names(fleet: str, size: int) -> list[str]:
    return [f"{fleet}-{number}" for number in range(1, size + 1)]


def rival_requests(request: StartRequest, fleet: str, lineup: Lineup) -> Iterator[StartRequest]:
    variants = cycle(lineup.variants or [{}])
    for name in rival_names(fleet, lineup.size):
        flags = config.overlay(config.overlay({}, request.flags), next(variants))
        yield request._replace(name=name, flags=flags, fleet=fleet)


def record_fleet(
    tracks: Tracks,
    request: StartRequest,
    lineup: Lineup,
    key: str | None = None,
    *,
    only_new: bool = False,
) -> StartResult:
    """Record a fleet, or find the one that this same command recorded before."""
    check_size(lineup.size)
    if request.flags.get("worktree") is False:
        raise TreadleError("each rival needs a worktree of its own. Leave out --no-worktree.")
    if request.name is not None:
        check_name(f"{request.name}-{lineup.size}")
    request = request._replace(flags={**request.flags, "worktree": True, "detach": True})
    location = locate(request.folder, request.environment)
    renames.follow(tracks, location.root, request.environment)
    with locked(tracks.home.admission):
        fleets, message_id = tracks.readable_states_of(FLEET), command_id(key)
        for one in fleets:
            if tracks.log.answered(FLEET.stream(one.name), message_id):
                return StartResult(one.name, new=False)
        if fleet := existing_fleet(tracks, fleets, request, location):
            if only_new:
                raise TreadleError(
                    f"the fleet {fleet.name} exists already. For a new one, give another name."
                )
            return continue_fleet(fleet, request, lineup, location)
        taken = {*tracks.names(), *tracks.names_of(FLEET)}
        taken.update(name for fleet in fleets for name in names_taken_by(fleet))
        name = choose_name(request, lineup.size, taken)
        location = exclude_home(tracks.home, location, request)
        prepared = [
            build_start(rival, location, tracks.home, taken)
            for rival in rival_requests(request, name, lineup)
        ]
        for rival in prepared:
            authorise_and_set_up(tracks.home, rival.start, request)
        starts = tuple(without_webhook_url(tracks.home, rival.start) for rival in prepared)
        command = StartFleet(name, starts, lineup.first_wins)
        tracks.command_for_daemon(FLEET, name, command, message_id)
    warnings = dict.fromkeys(warning for rival in prepared for warning in rival.warnings)
    return StartResult(name, new=True, warnings=tuple(warnings))


def continue_fleet(
    fleet: Fleet, request: StartRequest, lineup: Lineup, location: Location
) -> StartResult:
    repository, size = Repository(location.root, request.environment), len(fleet.rivals)
    warnings = worktrees.ignored_flags(
        fleet.name, fleet.rivals[0].assignment, request.flags, repository
    )
    if size != lineup.size:
        warnings += (f"{fleet.name} keeps its {size} rivals. For more, give a new --name.",)
    return StartResult(fleet.name, new=False, warnings=warnings)


def names_taken_by(fleet: Fleet) -> list[str]:
    return [fleet.name, *(rival.assignment.name for rival in fleet.rivals)]


def choose_name(request: StartRequest, size: int, taken: Collection[str]) -> str:
    def clash(name: str) -> str | None:
        return next((one for one in (name, *rival_names(name, size)) if one in taken), None)

    if request.name is None:
        names = numbered(stem_of(request.task or "fleet"), "-fleet")
        return next(name for name in names if not clash(name))
    if used := clash(request.name):
        raise TreadleError(f"the name {used} belongs to another task. Choose another --name.")
    return request.name


def existing_fleet(
    tracks: Tracks, fleets: Sequence[Fleet], request: StartRequest, location: Location
) -> Fleet | None:
    """The fleet on this task that has the request's name or, with no name, is unfinished."""

    def meant(fleet: Fleet) -> bool:
        if request.name is not None:
            return fleet.name == request.name
        return bool(pending(fleet)) or not all(tracks.get(one).conclusion for one in fleet.started)

    same = (fleet for fleet in fleets if same_work(tracks, fleet.rivals[0], request, location))
    return next(filter(meant, same), None)


def same_work(tracks: Tracks, rival: Start, request: StartRequest, location: Location) -> bool:
    """A rival's own record has followed its repository, if that was renamed."""
    work = rival.assignment
    if work.name in tracks and (now := tracks.get(work.name).assignment).id == work.id:
        work = now
    here = work.repository == str(location.root) and tracks.machines.is_here(work.machine)
    return here and same_task(work, request)
