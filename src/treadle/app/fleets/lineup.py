"""Who is in a fleet: how many rivals, and the agent and name of each."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import NamedTuple

from treadle.actors.agent import agent_named
from treadle.actors.fleet import MIN_SIZE
from treadle.app.settings import config
from treadle.app.starting.preparation import Request
from treadle.text.values import text

USUAL_SIZE = 3


class Lineup(NamedTuple):
    size: int
    variants: Sequence[config.Layer] = ()
    """Flags that the rivals take in turn, over the request's."""
    first_wins: bool = False


def line_up(size: int | None, variants: Sequence[config.Layer], first_wins: bool) -> Lineup:
    size = size or (len(variants) if len(variants) >= MIN_SIZE else USUAL_SIZE)
    if len(variants) > size:
        raise ValueError(f"--rival is given {len(variants)} times, but --size is {size}.")
    return Lineup(size, variants, first_wins)


def read_rival(typed: str) -> config.Layer:
    """AGENT, AGENT@MODEL or @MODEL. A command is taken whole, since it may hold an @."""
    spelling = text(typed)
    if command := agent_named(spelling).command:
        return {"agent_command": command}
    agent, _, model = (spelling, "", "") if spelling.startswith("acp:") else spelling.partition("@")
    if not agent and not model:
        raise ValueError("it must be AGENT, AGENT@MODEL, @MODEL or command:CMD")
    return {key: value for key, value in (("agent", agent), ("model", model)) if value}


def rival_names(fleet: str, size: int) -> list[str]:
    return [f"{fleet}-{number}" for number in range(1, size + 1)]


def rival_requests(request: Request, fleet: str, lineup: Lineup) -> Iterator[Request]:
    variants = cycle(lineup.variants or [{}])
    for name in rival_names(fleet, lineup.size):
        flags = config.overlay(config.overlay({}, request.flags), next(variants))
        yield request._replace(name=name, flags=flags, fleet=fleet)
