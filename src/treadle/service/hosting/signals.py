"""Signals for a host, which a database that is away must not keep from it."""

import signal
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from types import FrameType

import trio

from treadle.service.hosting.host import wait_for_log
from treadle.service.tracks import Tracks


@contextmanager
def receiving(tracks: Tracks, *numbers: signal.Signals) -> Iterator[AsyncIterator[int]]:
    """From a signal until the host next records a command, nothing waits for the database."""

    def hurry(number: int, frame: FrameType | None) -> None:
        """Runs even while the event loop stands still."""
        wait_for_log(tracks, 0)
        receive = receivers[number]
        assert callable(receive)
        receive(number, frame)

    with trio.open_signal_receiver(*numbers) as signals:
        receivers = {int(number): signal.getsignal(number) for number in numbers}
        for number in numbers:
            signal.signal(number, hurry)
        yield signals
