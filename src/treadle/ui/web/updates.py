"""A page's server-sent events. Each is the whole page, less the parts that the browser has.

An event's id is a cursor: the log's position and a digest of the page. The position alone would
not do, since a host's death leaves no event. A browser that comes back with a cursor is sent the
present page, if that differs, so nothing that it missed needs to be kept.
"""

import json
from collections.abc import Awaitable, Callable
from hashlib import blake2b

import trio

from treadle.engine.log.store import LogError

PART = "<!--part-->"  # Escaping keeps anyone's text from holding it.
POLL_SECONDS = 0.2
STALE_SECONDS = 2  # Between looks while the log stands still.
QUIET_SECONDS = 10  # Between signs of life, by which a browser and a proxy know that it is open.
SLEEP_FACTOR = 4  # Times as long as a look took, so that a large page does not take a whole core.


class Updates:
    """An iterator, since trio cannot clean up after a generator that a cancellation leaves."""

    def __init__(
        self, head: Callable[[], Awaitable[int]], look: Callable[[], Awaitable[str]], cursor: str
    ) -> None:
        self._head, self._look = head, look
        self._digest = cursor.partition("-")[2]
        self._parts: dict[str, int] = {}
        self._position = -1
        self._rested_at = self._stale_at = self._speak_at = trio.current_time()

    def __aiter__(self) -> "Updates":
        return self

    async def __anext__(self) -> str:
        try:
            return await self._next()
        except LogError:  # The browser then says that it has lost touch, and tries again.
            raise StopAsyncIteration from None

    async def _next(self) -> str:
        while True:
            await trio.sleep_until(self._rested_at)
            began, position = trio.current_time(), await self._head()
            event = None
            if position != self._position or began >= self._stale_at:
                self._position, self._stale_at = position, began + STALE_SECONDS
                event = self._change(await self._look())
            now = trio.current_time()
            self._rested_at = now + min(
                max(POLL_SECONDS, SLEEP_FACTOR * (now - began)), QUIET_SECONDS
            )
            if event or now >= self._speak_at:
                self._speak_at = now + QUIET_SECONDS
                name, data = ("page", event) if event else ("same", "null")
                return f"id: {self._position}-{self._digest}\nevent: {name}\ndata: {data}\n\n"

    def _change(self, page: str) -> str | None:
        """Each part as text, or as its index in the event before."""
        digest = blake2b(page.encode(errors="replace"), digest_size=8).hexdigest()
        if digest == self._digest:
            return None
        parts = page.split(PART)
        sent = [self._parts.get(part, part) for part in parts]
        self._digest, self._parts = digest, {part: index for index, part in enumerate(parts)}
        return json.dumps(sent)
