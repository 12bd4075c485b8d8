"""Which of a group's appends a log takes, and as what records. Every log goes by this rule."""

from collections.abc import Callable, Iterable, Sequence

from treadle.engine.log.store import Append, Record, Rejected, link

Tip = tuple[int, str]
"""A stream's version and last hash."""

NO_TIP: Tip = (0, "")


def settle(
    appends: Sequence[Append],
    head: int,
    tip: Callable[[str], Tip],
    answered: Callable[[str, str], bool],
) -> list[list[Record] | Rejected]:
    """`head`, `tip` and `answered` tell of the log before the group. Nothing is stored."""
    results: list[list[Record] | Rejected] = []
    moved: dict[str, Tip] = {}
    causes: set[tuple[str, str]] = set()
    for append in appends:
        stream, fence, cause = append.stream, append.fence, (append.stream, append.cause)
        version, previous = moved.get(stream) or tip(stream)
        if fence and fence.version != (moved.get(fence.stream) or tip(fence.stream))[0]:
            results.append(Rejected.FENCED)
        elif (
            version != append.expected
            or append.previous not in (previous, None)
            or (append.once and (cause in causes or answered(*cause)))
        ):
            results.append(Rejected.CONFLICT)
        else:
            results.append(records := seal(append, previous, head))
            if records:
                head, moved[stream] = records[-1].position, (records[-1].version, records[-1].hash)
                causes.add(cause)
    return results


def seal(append: Append, previous: str, position: int) -> list[Record]:
    """Turn an append into the records that follow a stream's last hash and the log's head."""
    stream, version, time, cause = append[:4]
    records = []
    for kind, data in append.events:
        position, version = position + 1, version + 1
        previous = link(previous, stream, version, time, cause, data)
        records.append(Record(position, stream, version, time, cause, kind, data, previous))
    return records


def accepted_records(results: Iterable[list[Record] | Rejected]) -> list[Record]:
    return [record for result in results if isinstance(result, list) for record in result]
