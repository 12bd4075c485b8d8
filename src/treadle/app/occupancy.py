"""Which track has a workspace.

A workspace belongs to one unfinished track at a time, whether or not a host is alive, since its
agent may be. The admission lock makes looking for that track and letting another in one step.
"""

from treadle.actors.track.state import Track
from treadle.app.tracks import Tracks
from treadle.engine.owner import Machine
from treadle.errors import TreadleError
from treadle.views.status import Status


def require_free(tracks: Tracks, track: Track) -> None:
    occupant = occupant_of(tracks, track.assignment.workspace, track.assignment.machine)
    if occupant and occupant.name != track.name:
        raise busy(occupant)


def occupant_of(tracks: Tracks, workspace: str, machine: Machine | None = None) -> Status | None:
    """The workspace is this machine's, unless another is named."""
    return next(map(tracks.status, tracks.unfinished_in(workspace, machine)), None)


def hosted_already(status: Status) -> TreadleError:
    state = "suspended" if status.host_suspended else status.state.replace("_", " ")
    advice = (
        f"To continue: {status.next_command}"
        if status.next_command
        else f"To watch it: treadle log {status.name} --follow"
    )
    return TreadleError(
        f"{status.name} is already running in process {status.host_pid} ({state}). {advice}"
    )


def busy(occupant: Status) -> TreadleError:
    return TreadleError(
        f"the workspace {occupant.workspace} is busy with the unfinished track "
        f"{occupant.name}. Resume it (treadle resume {occupant.name}) "
        f"or end it (treadle stop {occupant.name} --now). To work beside it, give --worktree."
    )
