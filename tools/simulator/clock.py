"""A machine's two clocks: a steady one, which is trio's, and a calendar that can jump."""

from trio.testing import MockClock

# Every duration in the simulator is a binary fraction, so that sums of times are exact.
EPOCH = 1_800_000_000


class Clock:
    def __init__(self):
        self.steady = MockClock(autojump_threshold=0)
        self.offset = EPOCH
        self.set_back = 0
        """Seconds in all. By so much, a timer that was on time may look early in the log."""

    def now(self):
        return self.steady.current_time() + self.offset

    def jump(self, seconds):
        """Forwards, as when the machine was suspended. Backwards, as when its clock is set."""
        self.offset += seconds
        self.set_back += max(0, -seconds)
