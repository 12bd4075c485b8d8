"""Signals for a host, which a database that is away must not keep from it."""

import signal
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from types import FrameType

import trio

from treadle.app.hosting.host import wait_for_log
from treadle.app.tracks import Tracks


def hurry_on(tracks: Tracks, *numbers: signal.Signals) -> None:
    """From a signal until the host next records a command, nothing waits for the database.

    Each signal must have a handler already, which is still called.
    """
    handlers = {int(number): signal.getsignal(number) for number in numbers}

    def hurry(number: int, frame: FrameType | None) -> None:
        """Runs even while the event loop stands still."""
        wait_for_log(tracks, 0)
        handle = handlers[number]
        assert callable(handle)
        handle(number, frame)

    for number in numbers:
        signal.signal(number, hurry)


@contextmanager
def receiving(tracks: Tracks, *numbers: signal.Signals) -> Iterator[AsyncIterator[int]]:
    with trio.open_signal_receiver(*numbers) as signals:
        hurry_on(tracks, *numbers)
        yield signals
