"""Days and quiet hours, by the clocks of a named time zone."""

from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from treadle.actors.base import Instant
from treadle.actors.watch.terms import Terms


def day_of(terms: Terms, now: Instant) -> str:
    return local(terms, now).date().isoformat()


def quiet_until(terms: Terms, now: Instant) -> Instant | None:
    """When the quiet hours end, if they are on. They are if their end comes before their start."""
    if terms.quiet_hours is None:
        return None
    start, end = (next_time(terms, minute, now) for minute in terms.quiet_hours)
    return end if end < start else None


def next_time(terms: Terms, minute: int, now: Instant) -> Instant:
    """When the clocks next show this many minutes after midnight."""
    today = datetime.combine(local(terms, now), time(*divmod(minute, 60)), ZoneInfo(terms.zone))
    return (today if today.timestamp() > now else today + timedelta(days=1)).timestamp()


def local(terms: Terms, now: Instant) -> datetime:
    return datetime.fromtimestamp(now, ZoneInfo(terms.zone))
