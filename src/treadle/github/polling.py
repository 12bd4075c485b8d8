"""Following a branch. All who follow a repository with one credential share one poller.

A poller has no task of its own. The follower whose time comes first looks, and the rest are told.
"""

import math
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import NoReturn
from weakref import WeakValueDictionary

import trio

from treadle.actors.ci import Mandate, Sighting
from treadle.github.checks import look
from treadle.github.errors import GitHubError, Unavailable
from treadle.github.repositories import Repository, connect

PATIENCE_SECONDS = 600  # Trouble that may pass is reported once it has lasted this long.
MAX_PAUSE_SECONDS = 600  # Between looks in trouble. GitHub locks out those who keep failing.
PROMPT_SECONDS = 1  # The least between prompted looks: one failure fires several webhooks.


@dataclass(frozen=True)
class Look:
    began: float
    sighting: Sighting
    passing: bool = False
    """Whether its trouble may pass."""


class Poller:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._looks = WeakValueDictionary[tuple[str, bool], Look]()  # Kept by their followers.
        self._looking = trio.StrictFIFOLock()
        self._prompted = -math.inf
        self._news = trio.Event()

    async def look(self, mandate: Mandate, since: float) -> Look:
        """One that began no earlier than `since`, whoever took it."""
        key = mandate.branch, mandate.push
        async with self._looking:
            seen = self._looks.get(key)
            if seen is None or seen.began < since:
                began = trio.current_time()
                try:
                    seen = Look(began, await look(self._repository, key[0], push=key[1]))
                except GitHubError as error:
                    seen = _troubled(error, began)
                self._looks[key] = seen
                self._announce()
            return seen

    async def next(self, mandate: Mandate, last: Look) -> Look:
        with trio.move_on_at(last.began + mandate.poll_interval) as waiting:
            while self._looks.get((mandate.branch, mandate.push)) is last:
                if self._prompted >= last.began:
                    waiting.deadline = min(waiting.deadline, last.began + PROMPT_SECONDS)
                await self._news.wait()
        return await self.look(mandate, math.nextafter(last.began, math.inf))

    def prompt(self) -> None:
        self._prompted = trio.current_time()
        self._announce()

    def _announce(self) -> None:
        self._news.set()
        self._news = trio.Event()


_pollers = WeakValueDictionary[Repository, Poller]()


async def sight(environment: Mapping[str, str], mandate: Mandate) -> Sighting:
    """How the branch looks now. Whatever prevents that is the sighting's trouble."""
    return (await _begin(environment, mandate))[1].sighting


async def follow(
    environment: Mapping[str, str], mandate: Mandate, tell: Callable[[Sighting], Awaitable[object]]
) -> NoReturn:
    """Tell how the branch looks at first and whenever that changes, until cancelled."""
    told: Sighting | None = None
    well, pause = trio.current_time(), mandate.poll_interval
    poller, seen = await _begin(environment, mandate)
    while True:
        excused = seen.passing and seen.began < well + PATIENCE_SECONDS
        if seen.sighting != told and not excused:
            await tell(told := seen.sighting)
        if poller and not seen.sighting.trouble:
            well, pause = seen.began, mandate.poll_interval
            seen = await poller.next(mandate, seen)
        else:
            await trio.sleep(pause)
            pause = max(min(2 * pause, MAX_PAUSE_SECONDS), mandate.poll_interval)
            poller, seen = await _begin(environment, mandate)  # `gh` may have a new token.


def prompt(name: str | None) -> None:
    """Have the pollers of OWNER/REPO, or all of them, look soon."""
    for repository, poller in _pollers.items():
        if not name or repository.name.lower() == name.lower():
            poller.prompt()


async def _begin(environment: Mapping[str, str], mandate: Mandate) -> tuple[Poller | None, Look]:
    now = trio.current_time()
    try:
        repository = await connect(environment, mandate.github)
    except GitHubError as error:
        return None, _troubled(error, now)
    poller = _pollers.setdefault(repository, Poller(repository))
    return poller, await poller.look(mandate, now)


def _troubled(error: GitHubError, began: float) -> Look:
    return Look(began, Sighting(trouble=str(error)), isinstance(error, Unavailable))
