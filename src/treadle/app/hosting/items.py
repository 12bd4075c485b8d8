"""Performing for a track whose items run in parallel: for it, its items' tracks and their queue."""

from collections.abc import Callable
from functools import cache

import trio

from treadle.actors.promotion import PROMOTION
from treadle.actors.track import messages as m
from treadle.actors.track.item_effects import AwaitReport, CloseItems
from treadle.actors.track.item_protocol import Worker
from treadle.actors.track.item_track import report_of
from treadle.actors.track.pending import RemoveWorktree
from treadle.app.effects.merges import QueuePerformer
from treadle.engine.actor import Effect, Value
from treadle.engine.host import Host, Perform, Reporter


class ParallelPerformer:
    """Each performer is made when first needed, and an item's is dropped when that has ended."""

    def __init__(
        self, host: Host, make: Callable[[str], Perform], make_queue: Callable[[], QueuePerformer]
    ) -> None:
        self._host, self._make, self._queue = host, make, cache(make_queue)
        self._performers: dict[str, Perform] = {}

    async def __call__(self, effect: Effect, report: Reporter) -> Value:
        kind, name, *_ = report.stream.split("/")
        match effect:
            case AwaitReport():
                return await self._next_report(effect)
            case CloseItems():
                return await self._close(effect, report)
            case _ if kind == PROMOTION.kind:
                return await self._queue()(effect, report)
        if name not in self._performers:
            self._performers[name] = self._make(name)
        return await self._performers[name](effect, report)

    async def _next_report(self, effect: AwaitReport) -> m.Reported:
        track = await self._host.when(effect.stream, lambda track: report_of(track) != effect.seen)
        if (report := report_of(track)).end:
            self._performers.pop(track.name, None)
        return m.Reported(effect.key, effect.number, report)

    async def _close(self, effect: CloseItems, report: Reporter) -> m.ItemsCleared:
        kept: list[str] = []

        async def remove(worker: Worker) -> None:
            removal = RemoveWorktree(effect.key, effect.settings)
            removed = await self._make(worker.track)(removal, report)
            assert isinstance(removed, m.ItemsCleared)
            kept.extend(removed.kept)

        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._queue().git.discard)
            for worker in effect.workers:
                nursery.start_soon(remove, worker)
        return m.ItemsCleared(effect.key, tuple(sorted(kept)))
