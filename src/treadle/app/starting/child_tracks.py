"""How a fleet or a watch starts a track. The daemon then hosts it like any other."""

from collections.abc import Callable

from trio.to_thread import run_sync

from treadle.actors.track.messages import Start
from treadle.adapters.home import Home
from treadle.app.tracks import Tracks
from treadle.engine.host import Host
from treadle.engine.presence import locked
from treadle.errors import TreadleError


async def launch(
    host: Host, home: Home, name: str, key: str, admit: Callable[[], Start], remedy: str
) -> None:
    """Start the track, unless this key has. `remedy` is for when another has its name.

    As for a person's `run`, the admission lock is held from the look at the name until the start
    is recorded. So no other track takes the name, and `gc` takes nothing that `admit` has saved.
    """

    def record() -> None:
        with Tracks.open(home) as tracks, locked(home.admission):
            if tracks.commanded(name, key):
                return
            if name in tracks:
                raise TreadleError(f"the name {name} belongs to another track. {remedy}")
            tracks.command(name, admit(), key)

    await run_sync(record)
    host.refresh()  # The scheduler adopts what it hears of.
