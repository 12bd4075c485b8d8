"""The ranking of a fleet's rivals."""

from collections.abc import Iterable

from treadle.actors.track.values import (
    Outcome,
)
from treadle.views.status import Status


def rank_key(rival: Status) -> tuple[int, ...]:
    """Less is better. No diff at all is not a small one: none of the work has been accepted."""
    complete = rival.outcome is Outcome.COMPLETE
    size = rival.diff_lines or 0
    merits = rival.changed, rival.verified, rival.demonstrated, complete, size
    return *(not merit for merit in merits), size, rival.tokens


def by_fleet(statuses: Iterable[Status]) -> dict[str | None, list[Status]]:
    """The tracks of no fleet in their order, and then each fleet's rivals, best first."""
    groups: dict[str | None, list[Status]] = {None: []}
    for status in statuses:
        groups.setdefault(status.fleet, []).append(status)
    return {
        fleet: sorted(group, key=rank_key) if fleet else group for fleet, group in groups.items()
    }


def ranked(statuses: Iterable[Status]) -> list[Status]:
    return [status for group in by_fleet(statuses).values() for status in group]
