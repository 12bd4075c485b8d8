"""Following a branch. All who follow it with one credential share each look, on any machine.

A poller has no task of its own. The follower whose time comes first claims the look and posts it in
the shared cache, and the rest are told.
"""

import math
import os
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple, NoReturn
from weakref import WeakValueDictionary

import msgspec
import trio

from treadle.actors.ci import CiReport, CiStatus, RepairPolicy, assess
from treadle.adapters.github import GitHubError, Unavailable
from treadle.adapters.github.checks import read_report
from treadle.adapters.github.repositories import GitHubRepository, connect
from treadle.engine.shared_cache import Key, Note, joined, key_of

PATIENCE_SECONDS = 600  # A transient error is reported once it has lasted this long.
MAX_PAUSE_SECONDS = 600  # Between polls that fail. GitHub locks out those who keep failing.
MIN_POLL_SECONDS = 1  # The least between prompted looks: one failure fires several webhooks.
RECLAIM_SECONDS = 1  # Between tries at another host's claim, since nothing announces its lapse.


class CiPoll(msgspec.Struct, frozen=True):
    began: float
    report: CiReport
    """Not yet assessed, since those who share it may ignore different checks."""
    transient: bool = False
    """Whether its error may be gone on the next try."""


class CacheKeys(NamedTuple):
    """Where a branch's looks are posted."""

    shared: Key
    own: Key
    """For trouble, which may be this machine's alone: its proxy, say."""


class Poller:
    """One host's part in following a repository with one credential."""

    def __init__(self, repository: GitHubRepository) -> None:
        self._repository, self._cache = repository, joined()
        self._id = os.urandom(8)
        self._looking = trio.StrictFIFOLock()

    async def read_ci(self, policy: RepairPolicy, since: float) -> CiPoll:
        """One that began no earlier than `since`, whoever took it."""
        keys = self._keys(policy)
        while True:
            async with self._looking:
                if (note := self._cache.read(*keys)).at >= since:
                    return msgspec.json.decode(note.content, type=CiPoll)
                with self._cache.claim(keys.shared, since) as began:
                    if began is not None:
                        return await self._take(policy, began)
            await self._cache.wait(keys, RECLAIM_SECONDS)

    async def next(self, policy: RepairPolicy, last: CiPoll) -> CiPoll:
        cache, keys = self._cache, self._keys(policy)
        prompts = _poll_soon_key(self._repository.name), _poll_soon_key(None)
        while cache.read(*keys).at <= last.began:
            prompted = cache.read(*prompts).at >= last.began
            pause = min(policy.poll_interval, MIN_POLL_SECONDS if prompted else math.inf)
            if not await cache.wait((*keys, *prompts), last.began + pause - cache.now()):
                break
        return await self.read_ci(policy, math.nextafter(last.began, math.inf))

    async def _take(self, policy: RepairPolicy, began: float) -> CiPoll:
        keys = self._keys(policy)
        try:
            report = await read_report(self._repository, policy.branch, push=policy.push)
            key, seen = keys.shared, CiPoll(began, report)
        except GitHubError as error:
            key, seen = keys.own, _failed_poll(error, began)
        self._cache.post(key, Note(began, msgspec.json.encode(seen)))
        return seen

    def _keys(self, policy: RepairPolicy) -> CacheKeys:
        client, name = self._repository
        shared = key_of("report", client.identity, name.lower(), policy.branch, policy.push)
        return CacheKeys(shared, key_of(shared, self._id))


_pollers = WeakValueDictionary[GitHubRepository, Poller]()


async def current_status(environment: Mapping[str, str], policy: RepairPolicy) -> CiStatus:
    """How the branch looks now. Whatever prevents that is the status's `trouble`."""
    return assess((await _begin(environment, policy))[1].report, policy.ignored_checks)


async def follow(
    environment: Mapping[str, str],
    policy: RepairPolicy,
    tell: Callable[[CiStatus], Awaitable[object]],
) -> NoReturn:
    """Tell how the branch looks at first and whenever that changes, until cancelled."""
    told: CiStatus | None = None
    last_success, pause = joined().now(), policy.poll_interval
    poller, seen = await _begin(environment, policy)
    while True:
        tolerated = seen.transient and seen.began < last_success + PATIENCE_SECONDS
        ci_status = assess(seen.report, policy.ignored_checks)
        if ci_status != told and not tolerated:
            await tell(told := ci_status)
        if poller and not ci_status.trouble:
            last_success, pause = seen.began, policy.poll_interval
            seen = await poller.next(policy, seen)
        else:
            await trio.sleep(pause)
            pause = max(min(2 * pause, MAX_PAUSE_SECONDS), policy.poll_interval)
            poller, seen = await _begin(environment, policy)  # `gh` may have a new token.


def poll_soon(name: str | None) -> None:
    """Have all who follow OWNER/REPO, or any repository, look soon."""
    cache = joined()
    cache.post(_poll_soon_key(name), Note(cache.now()))


def _poll_soon_key(name: str | None) -> Key:
    return key_of("prompt", (name or "").lower())


async def _begin(
    environment: Mapping[str, str], policy: RepairPolicy
) -> tuple[Poller | None, CiPoll]:
    now = joined().now()
    try:
        repository = await connect(environment, policy.github)
        await repository.client.credential.token()  # Anyone can give an App's id. This proves it.
    except GitHubError as error:
        return None, _failed_poll(error, now)
    poller = _pollers.setdefault(repository, Poller(repository))
    return poller, await poller.read_ci(policy, now)


def _failed_poll(error: GitHubError, began: float) -> CiPoll:
    return CiPoll(began, CiReport(trouble=str(error)), isinstance(error, Unavailable))
