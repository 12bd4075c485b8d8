"""One actor's state, as rebuilt from its stream. Any process may hold one and decide with it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, Generic

import msgspec

from treadle.engine.actor import Actor, Effect, Instant, State, Tagged, Value, stored_name
from treadle.engine.log.saved import Saved, SavedStates
from treadle.engine.log.store import Append, Fence, Log, LogError, Record, Rejected, link
from treadle.engine.log.upcasts import upcast
from treadle.errors import TreadleError

MOST_UNSAVED = 500  # For a state that is still moving: a few milliseconds of replay.
SPAN = 500  # Events folded at once, so that memory does not grow with the stream.

_encode = msgspec.json.Encoder(order="deterministic").encode


class UnreadableStream(TreadleError):
    """One stream is damaged, or was written by a later release. The others are unharmed."""

    def __init__(self, where: Record | str, fault: object) -> None:
        what = where if isinstance(where, str) else f"event {where.position} of {where.stream}"
        super().__init__(
            f"{what} cannot be read: {fault}. "
            "If a later Treadle wrote it, upgrade; otherwise restore the log from a copy."
        )


@contextmanager
def isolated(stream: str) -> Iterator[None]:
    """Around code that interprets one stream's state, so that what it raises is laid to that."""
    try:
        yield
    except TreadleError:
        raise
    except Exception as error:
        raise UnreadableStream(stream, f"its state makes no sense ({error!r})") from error


@cache
def decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind)


def decode(actor: Actor[Any], record: Record) -> Any:
    try:
        return actor.decoder.decode(upcast(record.data))
    except Exception as error:
        raise UnreadableStream(record, error) from error


def fold(actor: Actor[State], state: State, record: Record, event: Any) -> State:
    try:
        return actor.evolve(state, event)
    except Exception as error:
        fault = f"it cannot follow the events before it ({error!r})"
        raise UnreadableStream(record, fault) from error


class Replica(Generic[State]):
    def __init__(
        self, log: Log, actor: Actor[State], stream: str, saved: SavedStates | None = None
    ) -> None:
        self.log = log
        self.actor = actor
        self.stream = stream
        self.state = actor.initial
        self.version = 0
        self.hash = ""
        self.updated: Instant = 0
        self._saved = saved if actor.saved_state_type else None
        self._saved_version = 0
        if newest := log.last(stream):
            self._restore()
            self._skim(until=newest.version - 1)
            next_is_newest = newest.version == self.version + 1
            self.apply([newest] if next_is_newest else log.read(stream, self.version))
            self.save()

    def _restore(self) -> None:
        saved = self._saved.load(self.stream) if self._saved else None
        record = self.log.at(self.stream, saved.version) if saved else None
        if saved and record and record.hash == saved.hash:
            with suppress(ValueError):
                self.state = decoder(self.actor.saved_state_type).decode(saved.state)
                self.version, self.hash, self.updated = record.version, record.hash, record.time
                self._saved_version = self.version

    def _skim(self, until: int) -> None:
        """Fold whole spans, reading and checking only what a state depends on: the data.

        The rest is left to `apply`: the newest event, whose time and hash are kept, and any span
        that is amiss, in which it names the event.
        """
        while self.version < until:
            last = min(until, self.version + SPAN)
            span = self.log.span(self.stream, self.version, last)
            if not span.follows(self.hash):
                return
            state, evolve = self.state, self.actor.evolve
            try:
                for event in self.actor.decoder.decode_lines(upcast(span.lines)):
                    state = evolve(state, event)  # `reduce` takes a tenth longer.
            except Exception:
                return
            self.state, self.version, self.hash = state, last, span.hash

    def save(self, unsaved: int | None = None) -> None:
        """Save the state, if that spares the next reader this many events, or the usual number."""
        spared = self.version - self._saved_version
        if self._saved and spared >= (unsaved or self._saved.worth_saving):
            state = msgspec.json.encode(self.state)  # `_encode` refuses numbers as keys.
            self._saved.save(self.stream, Saved(self.version, self.hash, state))
            self._saved_version = self.version

    def catch_up(self) -> bool:
        """Says whether there was anything new."""
        version = self.version
        self.apply(self.log.read(self.stream, version))
        return self.version != version

    def apply(self, records: Iterable[Record]) -> None:
        for record in records:
            _, stream, version, time, message_id, _, data, stored_hash = record
            if link(self.hash, stream, version, time, message_id, data) != stored_hash:
                raise UnreadableStream(record, "it does not match its hash")
            self._fold(record)
        self.save(unsaved=MOST_UNSAVED)

    def _fold(self, record: Record) -> None:
        """The stored event, never the one in memory, so that a replay gives the same state."""
        self.state = fold(self.actor, self.state, record, decode(self.actor, record))
        self.version, self.hash, self.updated = record.version, record.hash, record.time

    def pending(self) -> Sequence[Effect]:
        with isolated(self.stream):
            return self.actor.pending(self.state)

    def propose(
        self, message: Value, message_id: str, now: Instant, fence: Fence | None = None
    ) -> Append | None:
        """Decide a message. There is nothing to append if it changes nothing, or came before.

        An append needs no look at the log, which rejects it if the state is stale or the message
        old. Any other answer stands only once the log has shown that neither is so.
        """
        while True:
            try:
                if events := self.actor.decide(self.state, message, now):
                    encoded = list(map(self._encoded, events))
                    return Append(
                        self.stream, self.version, now, message_id, encoded, fence, True, self.hash
                    )
            except Exception:
                stale = self.catch_up()
                if self.log.answered(self.stream, message_id):
                    return None
                if not stale:
                    raise
            else:
                if not self.catch_up():
                    return None

    def settled_by(self, append: Append, result: list[Record] | Rejected) -> bool:
        """Take in the log's answer to a proposal. If this is false, propose again."""
        if isinstance(result, list):
            for record in result:
                self._fold(record)
            self.save(unsaved=MOST_UNSAVED)
            return True
        stale = self.catch_up()
        answered = self.log.answered(self.stream, append.cause)
        if result is Rejected.CONFLICT and not (stale or answered):
            raise LogError(
                f"the log no longer has event {self.version} of {self.stream}, as this process "
                "read it. If the log was restored from a copy, start Treadle again."
            )
        return answered

    def submit(self, message: Value, message_id: str, now: Instant) -> bool:
        """Decide and append, blocking until it is durable. Says whether anything changed."""
        while append := self.propose(message, message_id, now):
            [result] = self.log.append([append])
            if self.settled_by(append, result):
                return isinstance(result, list)
        return False

    def _encoded(self, event: Tagged) -> tuple[str, bytes]:
        data = _encode(event)
        self.actor.decoder.decode(data)  # Encoding does not validate.
        return stored_name(type(event)), data
