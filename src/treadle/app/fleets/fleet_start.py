"""Recording a fleet. The daemon then starts its rivals."""

import time
from collections.abc import Collection, Sequence

from treadle.actors.fleet import FLEET, Fleet, StartFleet, check_size, pending
from treadle.actors.track.messages import Start
from treadle.adapters.git.git import Location, locate
from treadle.adapters.git.repository import Repository
from treadle.adapters.notify.webhooks import fit_to_record
from treadle.app import worktrees
from treadle.app.fleets.lineup import Lineup, rival_names, rival_requests
from treadle.app.starting import admission, renames
from treadle.app.starting.admission import Admitted
from treadle.app.starting.preparation import Request, prepare
from treadle.app.starting.track_names import check_name, numbered, stem_of
from treadle.app.tracks import Tracks, command_id
from treadle.engine.jobs.bell import ring
from treadle.engine.presence import locked
from treadle.errors import TreadleError


def start(tracks: Tracks, request: Request, lineup: Lineup, key: str | None = None) -> Admitted:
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
        fleets, cause = tracks.readable_states_of(FLEET), command_id(key)
        for one in fleets:
            if tracks.log.answered(FLEET.stream(one.name), cause):
                return Admitted(one.name, new=False)
        if fleet := repeated(tracks, fleets, request, location):
            return go_on(fleet, request, lineup, location)
        taken = {*tracks.names(), *tracks.names_of(FLEET)}
        taken.update(name for fleet in fleets for name in names_taken_by(fleet))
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
        tracks.replica_of(FLEET, name).submit(command, cause, time.time())
    ring(tracks.home.daemon_bell)
    warnings = dict.fromkeys(warning for rival in prepared for warning in rival.warnings)
    return Admitted(name, new=True, warnings=tuple(warnings))


def go_on(fleet: Fleet, request: Request, lineup: Lineup, location: Location) -> Admitted:
    repository, size = Repository(location.root, request.environment), len(fleet.rivals)
    warnings = worktrees.unheeded(fleet.name, fleet.rivals[0].assignment, request.flags, repository)
    if size != lineup.size:
        warnings += (f"{fleet.name} keeps its {size} rivals. For more, give a new --name.",)
    return Admitted(fleet.name, new=False, warnings=warnings)


def names_taken_by(fleet: Fleet) -> list[str]:
    return [fleet.name, *(rival.assignment.name for rival in fleet.rivals)]


def choose_name(request: Request, size: int, taken: Collection[str]) -> str:
    def clash(name: str) -> str | None:
        return next((one for one in (name, *rival_names(name, size)) if one in taken), None)

    if request.name is None:
        names = numbered(stem_of(request.task or "fleet"), "-fleet")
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
    """A rival's own record has followed its repository, if that was renamed."""
    work = rival.assignment
    if work.name in tracks and (now := tracks.get(work.name).assignment).id == work.id:
        work = now
    here = work.repository == str(location.root) and tracks.machines.is_here(work.machine)
    return here and admission.same_task(work, request)
