"""Following a branch. All who follow it with one credential share each look, on any machine.

A poller has no task of its own. The follower whose time comes first claims the look and posts it in
the commons, and the rest are told.
"""

import math
import os
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple, NoReturn
from weakref import WeakValueDictionary

import msgspec
import trio

from treadle.actors.ci import Mandate, Sighting
from treadle.github.checks import look
from treadle.github.errors import GitHubError, Unavailable
from treadle.github.repositories import Repository, connect
from treadle.runtime.commons import Key, Note, joined, key_of

PATIENCE_SECONDS = 600  # Trouble that may pass is reported once it has lasted this long.
MAX_PAUSE_SECONDS = 600  # Between looks in trouble. GitHub locks out those who keep failing.
PROMPT_SECONDS = 1  # The least between prompted looks: one failure fires several webhooks.
RECLAIM_SECONDS = 1  # Between tries at another host's claim, since its lapse makes no news.


class Look(msgspec.Struct, frozen=True):
    began: float
    sighting: Sighting
    passing: bool = False
    """Whether its trouble may pass."""


class Keys(NamedTuple):
    """Where a branch's looks are posted."""

    shared: Key
    own: Key
    """For trouble, which may be this machine's alone: its proxy, say."""


class Poller:
    """One host's part in following a repository with one credential."""

    def __init__(self, repository: Repository) -> None:
        self._repository, self._commons = repository, joined()
        self._id = os.urandom(8)
        self._looking = trio.StrictFIFOLock()

    async def look(self, mandate: Mandate, since: float) -> Look:
        """One that began no earlier than `since`, whoever took it."""
        keys = self._keys(mandate)
        while True:
            async with self._looking:
                if (note := self._commons.read(*keys)).at >= since:
                    return msgspec.json.decode(note.content, type=Look)
                with self._commons.claim(keys.shared, since) as began:
                    if began is not None:
                        return await self._take(mandate, began)
            await self._commons.wait(keys, RECLAIM_SECONDS)

    async def next(self, mandate: Mandate, last: Look) -> Look:
        commons, keys = self._commons, self._keys(mandate)
        prompts = _prompt_key(self._repository.name), _prompt_key(None)
        while commons.read(*keys).at <= last.began:
            prompted = commons.read(*prompts).at >= last.began
            pause = min(mandate.poll_interval, PROMPT_SECONDS if prompted else math.inf)
            if not await commons.wait((*keys, *prompts), last.began + pause - commons.now()):
                break
        return await self.look(mandate, math.nextafter(last.began, math.inf))

    async def _take(self, mandate: Mandate, began: float) -> Look:
        keys = self._keys(mandate)
        try:
            sighting = await look(self._repository, mandate.branch, push=mandate.push)
            key, seen = keys.shared, Look(began, sighting)
        except GitHubError as error:
            key, seen = keys.own, _troubled(error, began)
        self._commons.post(key, Note(began, msgspec.json.encode(seen)))
        return seen

    def _keys(self, mandate: Mandate) -> Keys:
        client, name = self._repository
        shared = key_of("look", client.identity, name.lower(), mandate.branch, mandate.push)
        return Keys(shared, key_of(shared, self._id))


_pollers = WeakValueDictionary[Repository, Poller]()


async def sight(environment: Mapping[str, str], mandate: Mandate) -> Sighting:
    """How the branch looks now. Whatever prevents that is the sighting's trouble."""
    return (await _begin(environment, mandate))[1].sighting


async def follow(
    environment: Mapping[str, str], mandate: Mandate, tell: Callable[[Sighting], Awaitable[object]]
) -> NoReturn:
    """Tell how the branch looks at first and whenever that changes, until cancelled."""
    told: Sighting | None = None
    well, pause = joined().now(), mandate.poll_interval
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
    """Have all who follow OWNER/REPO, or any repository, look soon."""
    commons = joined()
    commons.post(_prompt_key(name), Note(commons.now()))


def _prompt_key(name: str | None) -> Key:
    return key_of("prompt", (name or "").lower())


async def _begin(environment: Mapping[str, str], mandate: Mandate) -> tuple[Poller | None, Look]:
    now = joined().now()
    try:
        repository = await connect(environment, mandate.github)
        await repository.client.credential.token()  # Anyone can give an App's id. This proves it.
    except GitHubError as error:
        return None, _troubled(error, now)
    poller = _pollers.setdefault(repository, Poller(repository))
    return poller, await poller.look(mandate, now)


def _troubled(error: GitHubError, began: float) -> Look:
    return Look(began, Sighting(trouble=str(error)), isinstance(error, Unavailable))
