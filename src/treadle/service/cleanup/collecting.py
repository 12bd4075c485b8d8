"""`treadle gc`."""

from collections.abc import Mapping
from contextlib import suppress

from treadle.runtime.presence import locked
from treadle.runtime.replica import UnreadableStream
from treadle.service.cleanup.ended import Sweep
from treadle.service.cleanup.leftovers import Leftover, Policy
from treadle.service.cleanup.strays import strays
from treadle.service.containment.authority import require_person
from treadle.service.tracks import Tracks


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
