import pytest
import trio

from treadle.adapters.github import GitHubError, RequestRefused, Unavailable, client
from treadle.adapters.github.repositories import connect
from treadle.ui.demo.github.web import HttpReply, serving


async def test_an_unchanged_reply_is_not_sent_again_until_the_cache_is_full(
    github, repository, monkeypatch
):
    assert await repository.facts() == await repository.facts() == ("main", True, ())
    monkeypatch.setattr(client, "CACHE_BYTES", 2000)
    await repository.tip("main")
    await repository.facts()
    assert [exchange.status for exchange in github.asked("shop$")] == [200, 304, 200]


@pytest.mark.parametrize(("kind", "status"), [("primary", 403), ("secondary", 429)])
async def test_a_rate_limit_is_waited_out(github, repository, kind, status):
    github.limit_rate(kind, seconds=0.1, status=status)
    await repository.facts()
    assert [exchange.status for exchange in github.requests] == [status, 200]


async def test_a_limit_that_names_no_time_gets_a_minute(github, repository):
    github.limit_rate("secondary", seconds=0.1, retry_after=False)
    with trio.move_on_after(1.5):
        await repository.facts()
    assert [exchange.status for exchange in github.requests] == [403]


async def test_passing_trouble_is_retried_within_bounds_and_a_write_never(github, repository):
    github.fail(times=2)
    await repository.facts()
    github.fail(times=4)
    with pytest.raises(Unavailable, match="502"):
        await repository.facts()
    with pytest.raises(Unavailable):
        await repository.client.write("POST", repository.path, object)


async def test_an_error_does_not_repeat_the_token(github):
    github.fail(401, message="plainword is no good")
    repository = await connect(github.environment | {"GH_TOKEN": "plainword"}, github.name)
    with pytest.raises(RequestRefused, match="Renew the credential from GH_TOKEN") as raised:
        await repository.facts()
    assert "plainword" not in str(raised.value)


@pytest.mark.parametrize("status", [200, 301])
async def test_no_link_or_redirect_takes_the_token_elsewhere(github, repository, status):
    heard = []
    with serving(heard.append) as other:
        headers = {"Location": f"{other}/x", "Link": f'<{other}/x>; rel="next"'}
        github.faults.append(("", lambda _: HttpReply([], status, headers)))
        with pytest.raises(GitHubError, match="another server"):
            await repository.client.every("/list", object)
    assert not heard


async def test_a_renamed_repository_on_enterprise_server_is_followed(github):
    github.prefix = "/api/v3"
    moved = HttpReply({}, 301, {"Location": f"{github.url}/repos/{github.name}"})
    github.faults.append(("/old", lambda _: moved))
    assert (await (await connect(github.environment, "acme/old")).facts()).push
