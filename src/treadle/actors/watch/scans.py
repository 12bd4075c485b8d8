"""What is new in a scan. One that shows nothing new leaves no event."""

from collections.abc import Iterator

from treadle.actors.watch import events as e
from treadle.actors.watch.board import Board
from treadle.actors.watch.state import Watch


def news(watch: Watch, board: Board | str) -> list[e.Event]:
    if isinstance(board, str):
        return [] if board == watch.scan_error else [e.ScanFailed(board)]
    known = {issue.number: issue.listing for issue in watch.issues.values() if issue.listed}
    listed = tuple(
        one for one in board.issues if known.get(one.number) != one or one.number in board.vouched
    )
    gone = tuple(sorted(known.keys() - {listing.number for listing in board.issues}))
    changed = listed or gone or not watch.informed
    return [*of_pulls(watch, board), *([e.BoardChanged(listed, gone)] if changed else [])]


def of_pulls(watch: Watch, board: Board) -> Iterator[e.Event]:
    issues = {issue.pull.number: issue for issue in watch.issues.values() if issue.pull}
    for pull in board.pulls:
        if (issue := issues.get(pull.number)) and issue.pull != pull:
            yield e.PullChanged(issue.number, pull)
    for remark in board.remarks:
        if (issue := issues.get(remark.pull)) and remark.id not in issue.heard:
            yield e.RemarkHeard(issue.number, remark)
