"""`treadle gc`."""

from collections.abc import Mapping
from contextlib import suppress

from treadle.app.authority import require_person
from treadle.app.cleanup.ended import Sweep
from treadle.app.cleanup.leftovers import Leftover, Policy
from treadle.app.cleanup.strays import strays
from treadle.app.tracks import Tracks
from treadle.engine.presence import locked
from treadle.engine.replica import UnreadableStream


def collect(tracks: Tracks, environment: Mapping[str, str], policy: Policy) -> list[Leftover]:
    """Clean up after every track, and after starts that were killed before they were recorded."""
    if not policy.dry_run:
        require_person(tracks.home, "clean up")
    sweep, leftovers = Sweep(tracks, environment, policy), []
    for name in tracks.names():
        with suppress(UnreadableStream):  # Its files are reported as strays.
            leftovers += sweep.clean_up(name)
    with locked(tracks.home.admission):
        return leftovers + list(strays(tracks, policy))
