"""Days and quiet hours, by the clocks of a named time zone."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from treadle.actors.watch.terms import Terms
from treadle.engine.actor import Instant

MINUTES_A_DAY = 24 * 60


def day_of(terms: Terms, now: Instant) -> str:
    return local(terms, now).date().isoformat()


def quiet_until(terms: Terms, now: Instant) -> Instant | None:
    """When the quiet hours end, if they are on."""
    if terms.quiet_hours is None:
        return None
    (start, end), clock = terms.quiet_hours, local(terms, now)
    since_start = (clock.hour * 60 + clock.minute - start) % MINUTES_A_DAY
    return next_time(terms, end, now) if since_start < (end - start) % MINUTES_A_DAY else None


def next_time(terms: Terms, minute: int, now: Instant) -> Instant:
    """When the clocks next show this many minutes after midnight."""
    today = local(terms, now).replace(
        hour=minute // 60, minute=minute % 60, second=0, microsecond=0
    )
    return (today if today.timestamp() > now else today + timedelta(days=1)).timestamp()


def local(terms: Terms, now: Instant) -> datetime:
    return datetime.fromtimestamp(now, ZoneInfo(terms.zone))
