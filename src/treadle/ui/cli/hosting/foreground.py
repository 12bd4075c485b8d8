"""Hosting one track in this process, while a person may be watching."""

import signal
import sys
from functools import partial

import trio

from treadle.actors.track.leaving import ended, unattended
from treadle.actors.track.messages import RequestHalt
from treadle.actors.track.values import Halt
from treadle.app.authority import person
from treadle.app.hosting.host import Hosting
from treadle.app.hosting.signals import receiving
from treadle.app.hosting.single_track import host_track
from treadle.app.tracks import Tracks
from treadle.engine.log.store import LogError
from treadle.engine.ownership import Owner
from treadle.ui.cli.hosting.display import Display
from treadle.ui.cli.output import render
from treadle.ui.cli.output.terminal import show, warn
from treadle.views.narration import Line


def host(tracks: Tracks, name: str, replacing: Owner | None, position: int) -> int:
    """Run a track until it ends, or needs a person who is not here. Gives the exit code."""
    replica = tracks.replica(name)
    detached = replica.state.settings.detach
    if not replica.state.conclusion or (replica.state.outbox.pressing and not detached):
        try:
            trio.run(attend, tracks, name, replacing, position)
        except* LogError:
            warn(f"the agent may still be at work. To end it: treadle stop {name} --now")
            raise
        show([Line("plain", "")])
        replica.catch_up()
    status = tracks.status(replica.state)
    if status.detached and not status.outcome:
        show([render.with_daemon(name)])
        return 0
    show(render.summary(status))
    return status.exit_code


async def attend(tracks: Tracks, name: str, replacing: Owner | None, position: int) -> None:
    can_ask = sys.stdin.isatty() and sys.stdout.isatty()
    until = ended if can_ask else unattended
    with Display(tracks, name, position, can_ask=can_ask) as display:
        companion = partial(interact, display, name)
        await host_track(tracks, name, companion, replacing=replacing, until=until, hand_over=True)


async def interact(display: Display, name: str, hosting: Hosting) -> None:
    """The first Ctrl-C stops, and the second stops now. Other signals kill, which is safe."""
    with receiving(hosting.tracks, signal.SIGINT) as signals:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(display.follow, hosting)
            async for _ in signals:
                halt = Halt.STOP_NOW if hosting.tracks.get(name).stopping else Halt.STOP
                await hosting.command(name, RequestHalt(halt, by=person()))
