"""An agent's usage limit, which all its tracks share. It is consulted before each launch."""

from treadle.actors.base import Actor, Instant, Tagged


class LimitMet(Tagged, frozen=True):
    until: Instant
    message: str


class LimitLifted(Tagged, frozen=True):
    """A person wants the agent tried again before the reset."""


def decide(limit: LimitMet | None, message: LimitMet | LimitLifted, now: Instant) -> list[Tagged]:
    in_force = limit if limit and limit.until > now else None
    if isinstance(message, LimitLifted):
        return [message] if in_force else []
    return [] if in_force and in_force.until >= message.until else [message]


def evolve(limit: LimitMet | None, event: LimitMet | LimitLifted) -> LimitMet | None:
    return event if isinstance(event, LimitMet) else None


QUOTA: Actor[LimitMet | None] = Actor(
    "quota", LimitMet | LimitLifted, None, decide, evolve, pending=lambda _: []
)
