"""Notifying a person: a part of any actor's state, which nothing else in it waits for.

The actor decides what to queue and what to drop, adds `effects` to what is pending, answers their
results with `record`, and folds the events here with `evolve`.
"""

from collections.abc import Callable, Container, Sequence
from functools import reduce
from typing import Any, Literal, Protocol, TypeVar

from msgspec import field
from msgspec.structs import replace

from treadle.actors.inbox import Choice
from treadle.engine.actor import Effect, Faulted, Instant, Tagged, Value

ATTEMPT_SECONDS = 10

# Seconds before each retry. A foreground host stays for the brief ones, so a person is waiting.
BRIEF_DELAYS = (1, 3)
PATIENT_DELAYS = (*BRIEF_DELAYS, 30, 120, 600)
BRIEF_SECONDS = 10  # The longest that a busy server may keep that person waiting for a retry.

# Ten notifications for each of three targets. Beyond that, the oldest gives way.
MAX_OUTBOX = 30


class Target(Value, frozen=True):
    kind: Literal["command", "desktop", "json", "slack", "ntfy"]
    address: str = ""
    """The command, or the name under which a webhook's URL is kept outside the log."""
    patient: bool = False
    """The daemon sends it, and can stay to try for longer."""
    distrusted: str = ""
    """A folder that a sandboxed agent writes, so no program is taken from it."""

    @property
    def delays(self) -> tuple[int, ...]:
        return PATIENT_DELAYS if self.patient else BRIEF_DELAYS

    @property
    def longest_wait(self) -> int:
        return max(*self.delays, BRIEF_SECONDS)


class Notification(Value, frozen=True, omit_defaults=False):
    """A new inbox item, or an end. As JSON, it is what a command and a webhook get."""

    event: Literal["inbox", "ended"]
    track: str
    kind: str
    """The kind of the item, or the outcome."""
    title: str
    summary: str
    id: str | None = None
    evidence: str = ""
    choices: tuple[Choice, ...] = ()
    verified: bool = False
    watch: str | None = None
    """The one that raised the item, if no track did. `track` then has its name too."""
    demonstrated: bool = False


class OutboxOpened(Tagged, frozen=True):
    """From here on, only the events of the outbox change it. See `implied_notifications`."""


class NotificationQueued(Tagged, frozen=True):
    """One notification for each target. They take the next numbers, in order."""

    notification: Notification = field(name="news")
    targets: tuple[Target, ...]


class NotificationDropped(Tagged, frozen=True):
    number: int
    reason: Literal["item_settled", "outbox_full"]


class NotificationSent(Tagged, frozen=True):
    number: int


class NotificationFailed(Tagged, frozen=True):
    number: int
    error: str
    retry_at: Instant | None
    retry_after: float = 0
    """The wait that the server asked for, in seconds."""


OutboxEvent = (
    OutboxOpened | NotificationQueued | NotificationDropped | NotificationSent | NotificationFailed
)


class Notify(Effect, frozen=True):
    """Send a notification to one target, as the job named by the key, no sooner than `at`."""

    target: Target
    notification: Notification
    at: Instant = 0
    seconds: float = ATTEMPT_SECONDS


class Notified(Value, frozen=True):
    key: str
    error: str = ""
    final: bool = False
    """Trying again would fail in the same way."""
    retry_after: float = 0


class Unsent(Value, frozen=True):
    number: int
    target: Target
    notification: Notification
    failures: int = 0
    due: Instant = 0
    retry_after: float = 0

    @property
    def key(self) -> str:
        return f"notify-{self.number}-{self.failures + 1}"


class Outbox(Value, frozen=True):
    unsent: tuple[Unsent, ...] = ()
    posted: int = 0
    opened: bool = False

    @property
    def has_urgent(self) -> bool:
        """Whether a host that is otherwise done should stay."""
        return any(
            one.failures <= len(BRIEF_DELAYS) and one.retry_after <= BRIEF_SECONDS
            for one in self.unsent
        )

    def effects(self) -> list[Notify]:
        return [Notify(one.key, one.target, one.notification, one.due) for one in self.unsent]

    def awaits(self, key: str) -> bool:
        return any(one.key == key for one in self.unsent)

    def record(
        self, result: Notified | Faulted, now: Instant
    ) -> NotificationSent | NotificationFailed:
        [tried] = (one for one in self.unsent if one.key == result.key)
        if isinstance(result, Faulted):
            result = Notified(result.key, result.error or "a fault")
        if not result.error:
            return NotificationSent(tried.number)
        target, asked = tried.target, result.retry_after
        final = result.final or tried.failures == len(target.delays) or asked > target.longest_wait
        retry_at = None if final else now + max(target.delays[tried.failures], asked)
        return NotificationFailed(tried.number, result.error, retry_at, asked)

    def drop(self, open_items: Container[str]) -> list[NotificationDropped]:
        """Nobody should be called, minutes late, to an item that is no longer open."""
        late = [
            one.number
            for one in self.unsent
            if one.failures
            and one.notification.id is not None
            and one.notification.id not in open_items
        ]
        rest = [one.number for one in self.unsent if one.number not in late]
        return [
            *(NotificationDropped(number, "item_settled") for number in late),
            *(NotificationDropped(number, "outbox_full") for number in rest[:-MAX_OUTBOX]),
        ]

    def evolve(self, event: OutboxEvent) -> "Outbox":
        if isinstance(event, OutboxOpened):
            return replace(self, opened=True)
        if isinstance(event, NotificationQueued):
            numbered = enumerate(event.targets, start=self.posted + 1)
            new = tuple(Unsent(number, target, event.notification) for number, target in numbered)
            return replace(self, unsent=self.unsent + new, posted=self.posted + len(new))
        unsent = {one.number: one for one in self.unsent}
        tried = unsent.pop(event.number)
        if isinstance(event, NotificationFailed) and event.retry_at is not None:
            unsent[tried.number] = replace(
                tried,
                failures=tried.failures + 1,
                due=event.retry_at,
                retry_after=event.retry_after,
            )
        return replace(self, unsent=tuple(unsent.values()))


class HasOutbox(Protocol):
    @property
    def outbox(self) -> Outbox: ...


Notifier = TypeVar("Notifier", bound=HasOutbox)


def with_notifications(
    state: Notifier,
    event: Tagged,
    evolve: Callable[[Notifier, Any], Notifier],
    notifications_for: Callable[[Notifier, Any], Sequence[Tagged]],
    open_items: Callable[[Notifier], Container[str]],
) -> tuple[Notifier, list[Any]]:
    """The event among those that it causes in the outbox, and the state after them all."""
    first = [event] if state.outbox.opened else [OutboxOpened(), event]
    state = reduce(evolve, first, state)
    queued = notifications_for(state, event)
    state = reduce(evolve, queued, state)
    dropped = state.outbox.drop(open_items(state))
    return reduce(evolve, dropped, state), [*first, *queued, *dropped]
