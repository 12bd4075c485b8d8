"""An agent's usage limit, which its tracks on one machine share. Each launch consults it."""

from treadle.actors.agent import Agent
from treadle.engine.actor import Actor, Instant, Tagged
from treadle.engine.owner import Machine


class LimitMet(Tagged, frozen=True):
    until: Instant
    message: str


class LimitLifted(Tagged, frozen=True):
    """A person wants the agent tried again before the reset."""


def account_of(agent: Agent, machine: Machine | None) -> str:
    """Each machine signs in by itself, so one's limit says nothing of another's."""
    return f"{agent.account}@{machine.id}" if machine else agent.account


def decide(limit: LimitMet | None, message: LimitMet | LimitLifted, now: Instant) -> list[Tagged]:
    """Even a known limit is recorded, or its message could come again and undo a lifting."""
    in_force = limit and limit.until > now
    return [message] if in_force or isinstance(message, LimitMet) else []


def evolve(limit: LimitMet | None, event: LimitMet | LimitLifted) -> LimitMet | None:
    if isinstance(event, LimitLifted):
        return None
    return limit if limit and limit.until >= event.until else event


QUOTA: Actor[LimitMet | None] = Actor(
    "quota", LimitMet | LimitLifted, None, decide, evolve, pending=lambda _: []
)
