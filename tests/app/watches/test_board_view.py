from functools import reduce

from treadle.actors.settings import Settings
from treadle.actors.watch import events as e
from treadle.actors.watch.actor import WATCH
from treadle.actors.watch.events import IssueListing, WatchTerms
from treadle.ui.cli.commands.watches import board
from treadle.views.watches import watch_status


def shown(*events, hosted=True):
    started = e.WatchStarted(WatchTerms("acme/shop", "/shop", "origin", "main", Settings()))
    watch = reduce(WATCH.evolve, (started, e.ScanRequested(0), *events), WATCH.initial)
    status = watch_status(watch, 700, hosted=hosted)
    return status, "\n".join(line.text for line in board(status))


def test_only_a_scan_that_succeeded_shows_a_clear_board():
    status, text = shown(e.BoardChanged())
    assert "The board is clear" in text
    assert status.next_scan_at.timestamp() == 1200
    assert "clear" not in shown()[1]
    _, text = shown(e.BoardChanged(), e.ScanFailed("GitHub is away."))
    assert "The last scan failed: GitHub is away." in text
    assert "clear" not in text


def test_no_scan_is_promised_without_a_daemon():
    status, text = shown(e.BoardChanged(), hosted=False)
    assert status.next_scan_at is None
    assert "treadle daemon start" in text


def test_a_long_board_fits_a_screen():
    listed = tuple(IssueListing(n, "long title " * 20, (), assigned=n == 7) for n in range(300))
    status, text = shown(e.BoardChanged(listed))
    assert len(status.board) == 300
    assert "Queued (299)" in text
    assert "(assigned)" in text
    assert max(map(len, text.splitlines())) <= 80
    assert len(text.splitlines()) <= 24
