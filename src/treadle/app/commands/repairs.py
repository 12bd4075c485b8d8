"""The commands that enable, cancel and show CI repair."""

from itertools import takewhile
from pathlib import Path

from treadle.actors.track.messages import CancelRepair
from treadle.app import repairs
from treadle.app.commands.command import (
    NO_FLAGS,
    Caller,
    CommandReply,
    CommandRequest,
    Done,
    Environment,
    Flags,
    Folder,
    Ordinal,
    TrackName,
    command,
)
from treadle.app.repair_policy import RepairTerms
from treadle.app.settings.options import OPTIONS
from treadle.app.starting.request import StartRequest
from treadle.errors import TreadleError
from treadle.views.attempts import AttemptView, attempts_of
from treadle.views.status import Status


class EnableRepairRequest(CommandRequest, frozen=True):
    """Repair a track's branch, or else the folder's. If there is no such track, one is made."""

    environment: Environment
    track: str | None = None
    folder: Folder | None = None
    terms: Flags = NO_FLAGS
    settings: Flags = NO_FLAGS


@command(
    person_only="enable repair",
    web="/tracks/{track}/repair/enable",
    withheld=("folder", "settings"),
    options={"terms": repairs.TERMS, "settings": OPTIONS},
)
def enable(caller: Caller, request: EnableRepairRequest) -> Done:
    tracks, name = caller.tracks, request.track
    if request.folder:
        folder = Path(request.folder)
    elif name is not None:
        folder = Path(tracks.get(name).assignment.repository)
    else:
        raise TreadleError("there is nothing to repair. Give a track or a folder.")
    track = StartRequest(None, name, request.settings, folder, request.environment, by=caller.by)
    terms = RepairTerms(**request.terms)
    return caller.done(*repairs.enable(tracks, track, terms, caller.key))


class CancelRepairRequest(CommandRequest, frozen=True):
    """End repair for a track. It has not `changed` anything if repair had ended already."""

    track: TrackName


@command(person_only=None, web="/tracks/{track}/repair/cancel")  # Anyone may take authority away.
def cancel(caller: Caller, request: CancelRepairRequest) -> Done:
    return caller.tell(request.track, CancelRepair(caller.by))


class ListRepairsRequest(CommandRequest, frozen=True):
    """List a track's repair attempts, oldest first."""

    track: TrackName
    version: Ordinal | None = None
    """The attempts as they stood at this version of the track's stream."""


class RepairList(CommandReply, frozen=True, tag="Repairs"):
    track: Status
    attempts: tuple[AttemptView, ...]


@command(person_only=None, read_only=True)
def list_repairs(caller: Caller, request: ListRepairsRequest) -> RepairList:
    tracks = caller.tracks
    replica, events = tracks.replica(request.track), tracks.history(request.track)
    if request.version and (following := tracks.log.at(replica.stream, request.version + 1)):
        events = takewhile(lambda event: event[0].position < following.position, events)
    return RepairList(tracks.status(replica.state), attempts_of(events))
