"""Time in the JSON of a view.

A moment is RFC 3339, and is named `time` or `..._at`. A duration is named `seconds` or
`..._seconds`.
"""

from datetime import UTC, datetime

from treadle.engine.actor import Instant


def moment(instant: Instant) -> datetime:
    return datetime.fromtimestamp(instant, UTC)
