import math
from contextlib import asynccontextmanager

import trio
from msgspec.structs import replace

from treadle.github import polling


@asynccontextmanager
async def following(environment, mandate):
    send, receive = trio.open_memory_channel(math.inf)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(polling.follow, environment, mandate, send.send)
        yield receive.receive
        nursery.cancel_scope.cancel()


async def test_twenty_followers_share_each_look_and_a_prompt_hastens_it(github, mandate):
    send, receive = trio.open_memory_channel(math.inf)
    slow = replace(mandate, poll_interval=3600)
    async with trio.open_nursery() as nursery:
        for _ in range(20):
            nursery.start_soon(polling.follow, github.environment, slow, send.send)
        assert not any([(await receive.receive()).red for _ in range(20)])
        github.set_status(github.tip("main"), "jenkins", "failure")
        for _ in range(5):
            polling.prompt(github.name.upper())
        assert all([(await receive.receive()).red for _ in range(20)])
        nursery.cancel_scope.cancel()
    # Those who came while the first look was under way need a second.
    assert [exchange.status for exchange in github.asked("/git/ref")] in (
        [200, 304],
        [200, 304, 304],
    )


async def test_passing_trouble_is_told_only_once_it_lasts(github, mandate, monkeypatch):
    github.fail(times=7)
    async with following(github.environment, mandate) as told:
        well = await told()
        assert well.tip
        monkeypatch.setattr(polling, "PATIENCE_SECONDS", 0)
        github.fail(times=3, on="/git/ref")
        assert "502" in (await told()).trouble
        assert await told() == well
        github.revoke()
        assert "401" in (await told()).trouble
        github.restore()
        while (seen := await told()).trouble:
            pass
        assert seen == well


async def test_a_credential_serves_nobody_who_was_not_given_it(github, mandate):
    async with following(github.environment, mandate) as told:
        assert (await told()).tip
        for token, trouble in (("another", "Bad credentials"), ("", "no credential")):
            seen = await polling.sight(github.environment | {"GH_TOKEN": token}, mandate)
            assert seen.tip is None and trouble in seen.trouble
