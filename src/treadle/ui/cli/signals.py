"""Signals, for a host that has things to write before it exits."""

import signal

from treadle.app.hosting.runtime import open_signals, stop_waiting_for_log_on
from treadle.app.tracks import Tracks

SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


class Signals:
    """From now on no signal ends the process, and one that comes early is kept for `wait`."""

    def __init__(self) -> None:
        self._received: int | None = None
        for number in SIGNALS:
            signal.signal(number, self._note)

    def _note(self, number: int, _: object) -> None:
        self._received = number

    def interrupt_log_waits(self, tracks: Tracks) -> None:
        """Have a signal end a wait for the database, even when no task is in `wait`."""
        stop_waiting_for_log_on(tracks, *SIGNALS)

    async def wait(self, tracks: Tracks) -> signal.Signals:
        """For one task at a time. Once a signal has come, it never waits again."""
        with open_signals(tracks, *SIGNALS) as signals:
            self._received = self._received or await anext(signals)
        return signal.Signals(self._received)
