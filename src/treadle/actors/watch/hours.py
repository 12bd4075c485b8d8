from treadle.actors.watch.state import MINUTES_A_DAY, day_of, quiet_until
from treadle.actors.watch.state import local_time as local
from treadle.actors.watch.state import next_clock_time as next_time

__all__ = ["MINUTES_A_DAY", "day_of", "local", "next_time", "quiet_until"]
