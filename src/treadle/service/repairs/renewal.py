"""Giving repair another credential, and changing nothing else."""

from collections.abc import Mapping

import trio

from treadle.actors.inbox import Action, Item, ItemKind
from treadle.actors.track.state import Track
from treadle.github.repositories import connect
from treadle.service import environments
from treadle.service.containment.authority import require_person
from treadle.service.tracks import Tracks

# The server's address goes with the token, or one GitHub's token could be sent to another.
PREFIXES = ("GH_", "GITHUB_", "TREADLE_APP_")
HOLDING = (ItemKind.ACCESS, ItemKind.OBSTACLE)  # To approve either is to have Treadle look again.


def holding(track: Track) -> list[Item]:
    """The items that another credential might clear."""
    return [item for item in track.notices if item.kind in HOLDING]


def renew(tracks: Tracks, track: Track, shell: Mapping[str, str]) -> bool:
    """False if the track has the shell's credential already. One that does not work is an error."""
    require_person(tracks.home, "give a track another credential")
    mandate, old = track.repairs.mandate, environments.load(tracks.home, track.assignment)
    new = {name: value for name, value in old.items() if not name.startswith(PREFIXES)}
    new |= {name: value for name, value in shell.items() if name.startswith(PREFIXES)}
    if mandate is None or new == old:
        return False

    async def try_it() -> None:
        await (await connect(new, mandate.github)).facts()

    trio.run(try_it)
    environments.save(tracks.home, track.assignment, new)
    for item in holding(tracks.get(track.name)):
        tracks.settle(item.id, Action.APPROVE, "a new credential")
    return True
