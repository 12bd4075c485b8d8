"""What a `run` would do first, found without starting a track."""

from functools import reduce
from typing import NamedTuple

from msgspec.structs import replace

from treadle.actors.agent import Meter
from treadle.actors.plans import PlanItem
from treadle.actors.settings import Assignment
from treadle.actors.track import parallel
from treadle.actors.track.decide import decide
from treadle.actors.track.events import ItemsBaseRecorded
from treadle.actors.track.evolve import evolve
from treadle.actors.track.item_effects import start_of
from treadle.actors.track.messages import Start
from treadle.actors.track.pending import take_turn
from treadle.actors.track.plan_rules import assigned_item
from treadle.actors.track.state import UNSTARTED, Track, Working
from treadle.actors.track.values import Prompt
from treadle.adapters.git.git import Git, locate
from treadle.app import occupancy
from treadle.app.effects.turns.turn_runner import new_dialect
from treadle.app.starting.request import StartRequest, check_name
from treadle.app.starting.resume import existing_track
from treadle.app.starting.start import build_start
from treadle.app.tracks import Tracks
from treadle.engine.jobs.spec import Spec, without_idle_shell


class Preview(NamedTuple):
    track: Track
    argv: list[str]
    prompt: str
    """As it would be if no check failed at the start."""
    warnings: tuple[str, ...]
    first_item: PlanItem | None


def preview(tracks: Tracks, request: StartRequest) -> Preview:
    if request.name is not None:
        check_name(request.name)
    location = locate(request.folder, request.environment)
    start, warnings = build_start(request, location, tracks.home, taken=tracks.names())
    head = Git(location.root, request.environment).head().commit
    track = started(start, head)
    working = first_item_track(track) or track
    first = Working(Prompt("p1", "task", ""), working.settings.chosen_agent)
    turn = take_turn(working, first).request
    argv = new_dialect(turn, None, Meter(), launching=True).argv()
    # A worktree is not made yet, so the folder that it would be made from stands in for it.
    spec = without_idle_shell(Spec(argv, request.folder, request.environment, 0, None))
    warnings += obstacles(tracks, request, start.assignment)
    return Preview(track, list(spec.argv), turn.prompt, warnings, assigned_item(working))


def started(start: Start, head: str | None) -> Track:
    track = reduce(evolve, decide(UNSTARTED, start, now=0), UNSTARTED)
    return replace(track, work=replace(track.work, start_commit=head))


def first_item_track(whole: Track) -> Track | None:
    """When items run in parallel, it is their tracks that take the turns."""
    if not (events := parallel.start_item(whole)):
        return None
    whole = reduce(evolve, [ItemsBaseRecorded(whole.assignment.first_commit), *events], whole)
    return started(start_of(whole, whole.parallel.items[0]), whole.work.start_commit)


def obstacles(tracks: Tracks, request: StartRequest, assignment: Assignment) -> tuple[str, ...]:
    occupant = occupancy.occupant_of(tracks, assignment.workspace)
    if earlier := existing_track(tracks, request, assignment.repository):
        return (
            f"without --dry-run, this refers to the track {earlier.name}, which keeps its own "
            "settings. What is shown is what a new track would get.",
        )
    return (f"this could not start now: {occupancy.busy(occupant)}",) if occupant else ()
