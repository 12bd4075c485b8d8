"""What an actor is, and the effects that a host performs by itself.

An actor is three pure functions. `decide` answers a message with events, `evolve` folds an event
into the state, and `pending` lists what ought to be happening in that state. A host starts
the effects that appear in that list and cancels those that vanish, so starting is recovering.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import msgspec

Instant = float
"""Seconds since the Unix epoch."""


class Value(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """Immutable data, which can be in no cycle.

    Defaults are left out when stored, so a stored default can never change. Nor can a stored
    name: a field that is renamed keeps it with `msgspec.field(name="old")`, and an enum's member
    keeps its value. For a change of shape, see `log/upcasts.py`.
    """


class Tagged(Value, frozen=True, tag=True):
    """One member of a union, stored with its class name. A renamed class keeps `tag="Old"`."""


def stored_name(kind: type[Tagged]) -> str:
    return str(kind.__struct_config__.tag)


class Effect(Value, frozen=True):
    """Something that ought to be happening. It must be safe to start again.

    Effects are compared by value: one that changes is cancelled and started anew. Its result
    comes back as a message whose id is the key, so a result counts once.
    """

    key: str


class EffectResult(Value, frozen=True):
    key: str


class Idle(Effect, frozen=True):
    """An effect that only waits. It is no work in flight, so its host writes no heartbeats."""


class Tell(Effect, frozen=True):
    """Deliver a message to another actor, which takes each key once. A refusal is a `Faulted`."""

    stream: str
    message: Value


class TellAll(Effect, frozen=True):
    """Deliver these in order, and answer with `Told` once none has been refused."""

    tells: tuple[Tell, ...]

    def __hash__(self) -> int:
        """A host looks its effects up by value, and a message may hold a mapping."""
        return hash(self.key)


class Told(Value, frozen=True):
    key: str
    states: Mapping[str, Any]
    """By its stream, the state of each actor after it accepted its messages."""


class Supervise(Effect, frozen=True):
    """Perform a child actor's effects, under this actor's owner."""

    stream: str


class Timer(Effect, frozen=True):
    """Answer with `Elapsed` at an instant.

    Time that the machine spends suspended postpones it, unless `wall_clock` is set.
    """

    at: Instant
    wall_clock: bool = False


class Elapsed(Value, frozen=True):
    key: str


class Faulted(Value, frozen=True):
    """An effect could not be performed. Every actor with effects must answer this."""

    key: str
    error: str
    is_disk_error: bool = False
    """The disk is full or cannot be written, which says nothing against the effect."""


State = TypeVar("State")


@dataclass(frozen=True)
class Actor(Generic[State]):
    """One kind of actor. Its streams are named `<kind>/<name>`."""

    kind: str
    events: Any
    initial: State
    decide: Callable[[State, Any, Instant], Sequence[Tagged]]
    evolve: Callable[[State, Any], State]
    pending: Callable[[State], Sequence[Effect]]
    saved_state_type: Any = None
    """The type of the state, if its streams grow long enough for that to be worth saving."""
    finished: Callable[[State], bool] = lambda _: False
    """Whether it has no use for a host, unless a message wakes it."""

    def stream(self, name: str) -> str:
        return f"{self.kind}/{name}"

    @cached_property
    def decoder(self) -> msgspec.json.Decoder[Any]:
        return msgspec.json.Decoder(self.events)
