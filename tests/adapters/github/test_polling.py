import math
from contextlib import asynccontextmanager, closing
from functools import partial

import pytest
import trio
from msgspec.structs import replace

from treadle.adapters.github import polling
from treadle.adapters.github.repositories import connect
from treadle.adapters.log import open_log
from treadle.engine.log.url import Url
from treadle.engine.shared_cache import join


@asynccontextmanager
async def following(environment, policy):
    send, receive = trio.open_memory_channel(math.inf)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(polling.follow, environment, policy, send.send)
        yield receive.receive
        nursery.cancel_scope.cancel()


async def test_twenty_followers_share_each_look_and_a_prompt_hastens_it(github, policy):
    send, receive = trio.open_memory_channel(math.inf)
    slow = replace(policy, poll_interval=3600)
    async with trio.open_nursery() as nursery:
        for _ in range(20):
            nursery.start_soon(polling.follow, github.environment, slow, send.send)
        assert not any([(await receive.receive()).red for _ in range(20)])
        github.set_status(github.tip("main"), "jenkins", "failure")
        for _ in range(5):
            polling.poll_soon(github.name.upper())
        assert all([(await receive.receive()).red for _ in range(20)])
        nursery.cancel_scope.cancel()
    # Those who came while the first look was under way need a second.
    assert [exchange.status for exchange in github.asked("/git/ref")] in (
        [200, 304],
        [200, 304, 304],
    )


async def test_passing_trouble_is_told_only_once_it_lasts(github, policy, monkeypatch):
    github.fail(times=7)
    async with following(github.environment, policy) as told:
        last_success = await told()
        assert last_success.tip
        monkeypatch.setattr(polling, "PATIENCE_SECONDS", 0)
        github.fail(times=3, on="/git/ref")
        assert "502" in (await told()).trouble
        assert await told() == last_success
        github.revoke()
        assert "401" in (await told()).trouble
        github.restore()
        while (seen := await told()).trouble:
            pass
        assert seen == last_success


async def test_a_credential_serves_nobody_who_was_not_given_it(github, policy):
    async with following(github.environment, policy) as told:
        assert (await told()).tip
        for token, trouble in (("another", "Bad credentials"), ("", "no credential")):
            seen = await polling.current_status(github.environment | {"GH_TOKEN": token}, policy)
            assert seen.tip is None and trouble in seen.trouble


async def test_an_apps_id_without_its_key_is_told_nothing(github, policy, app):
    environment = github.project.environment
    wrong = environment | {"TREADLE_APP_PRIVATE_KEY_FILE": str(github.install_app("other").key)}
    async with following(environment, policy) as told:
        assert (await told()).tip
        seen = await polling.current_status(wrong, policy)
    assert seen.tip is None and "401" in seen.trouble


@pytest.fixture
def on_a_machine(database):
    """Run a function as a host does: in an event loop of its own, with the database's commons."""
    from treadle.engine.cluster import PostgresCache

    async def joined(function, *arguments):
        with closing(open_log(Url.parse(database, "the URL"))) as log:
            join(PostgresCache(log.connection))
            return await function(*arguments)

    return partial(trio.run, joined)


async def latest(environment, policy):
    """What anyone has seen, however long ago, or else a new look."""
    return await polling.Poller(await connect(environment, policy.github)).read_ci(policy, 1)


@pytest.mark.heavy
def test_a_look_serves_another_machine_only_with_the_same_credential(github, policy, on_a_machine):
    pushing = replace(policy, push=True)
    seen = on_a_machine(latest, github.environment, pushing)
    asked = len(github.requests)
    assert seen.report.tip and on_a_machine(latest, github.environment, pushing) == seen
    assert len(github.requests) == asked

    app = github.install_app()
    github.deny("contents", leaving="read")
    reader = {"TREADLE_APP_ID": str(app.id), "TREADLE_APP_PRIVATE_KEY_FILE": str(app.key)}
    for given, trouble in ((reader, "may not push"), ({"GH_TOKEN": "another"}, "Bad credentials")):
        assert trouble in on_a_machine(latest, github.environment | given, pushing).report.trouble


@pytest.mark.heavy
def test_one_machines_trouble_is_its_own_but_its_rate_limit_is_not(github, policy, on_a_machine):
    async def ask_briefly(branch):
        with trio.move_on_after(1):
            await polling.current_status(github.environment, replace(policy, branch=branch))

    broken = github.environment | {"SSL_CERT_FILE": "/missing"}
    assert "SSL_CERT_FILE" in on_a_machine(latest, broken, policy).report.trouble
    assert on_a_machine(latest, github.environment, policy).report.tip

    github.limit_rate("primary", seconds=600)
    before = len(github.requests)
    for branch in ("one", "two", "three"):
        on_a_machine(ask_briefly, branch)
    assert [exchange.status for exchange in github.requests[before:]] == [403]
