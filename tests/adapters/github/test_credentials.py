import base64

import pytest

from tests.support.project import write_script
from treadle.adapters.git.git import Git
from treadle.adapters.github import GitHubError, credentials
from treadle.adapters.github.addresses import server_of
from treadle.adapters.github.repositories import authorship, connect, for_transfer


async def test_the_first_credential_that_is_set_wins(tmp_path):
    async def winner(**variables):
        environment = {"PATH": str(tmp_path), **variables}
        return await (await credentials.find(server_of(environment), environment)).token()

    write_script(tmp_path / "gh", 'echo "$1-$2-$4"')
    assert await winner(GH_TOKEN="a", GITHUB_TOKEN="b", GH_ENTERPRISE_TOKEN="c") == "a"
    assert await winner(GH_TOKEN="", GITHUB_TOKEN="b\r\n") == "b"
    assert await winner(GH_TOKEN="a", GH_ENTERPRISE_TOKEN="c", GH_HOST="example.com") == "c"
    assert await winner(GH_HOST="example.com") == "auth-token-example.com"
    for name in ("GH_TOKEN", "GITHUB_TOKEN"):
        assert await winner(**{name: "a"}, GH_HOST="example.com") == "auth-token-example.com"
        assert await winner(**{name: "a"}, GH_ENTERPRISE_TOKEN="c", GH_HOST="acme.ghe.com") == "a"
    with pytest.raises(GitHubError, match="needs TREADLE_APP_ID, and one of"):
        await winner(GH_TOKEN="a", TREADLE_APP_ID="1")
    with pytest.raises(GitHubError, match="not a token"):
        await winner(GH_TOKEN="a\nb")
    write_script(tmp_path / "gh", "exit 1")
    with pytest.raises(GitHubError, match="gh auth login"):
        await winner()
    with pytest.raises(GitHubError, match="Set GH_ENTERPRISE_TOKEN"):
        await winner(GH_TOKEN="a", GITHUB_API_URL="https://example.com/api/v3")


async def test_an_apps_token_is_kept_until_it_is_refused_or_about_to_expire(project, github, app):
    async def mints():
        await (await connect(project.environment, github.name)).tip("main")
        return len(github.asked("access_tokens"))

    assert [await mints(), await mints()] == [1, 1]
    github.minted.clear()
    github.token_seconds = 300
    assert await mints() == 2
    assert await mints() == 3
    assert github.asked("access_tokens")[0].request.json() == {"repositories": ["shop"]}
    github.revoke()
    with pytest.raises(GitHubError, match="the GitHub App"):
        await mints()
    assert github.token not in {exchange.request.token for exchange in github.requests}


async def test_an_app_commits_as_its_bot_however_its_key_was_pasted(project, github, app):
    pem = app.key.read_text()
    keys = (
        pem.replace("\n", "\r\n"),
        pem.replace("\n", "\\n"),
        base64.encodebytes(pem.encode()).decode(),
    )
    for key in keys:
        given = {"TREADLE_APP_ID": str(app.id), "TREADLE_APP_PRIVATE_KEY": key}
        bot = await authorship(await connect(github.environment | given, github.name))
        Git(project.root, project.environment | bot).run("commit", "--allow-empty", "-m", "Fix")
        assert project.git("log", "-1", "--format=%an %cn") == "mender[bot] mender[bot]"


async def test_git_offers_the_token_to_github_alone_and_stores_it_nowhere(
    project, github, repository
):
    project.git("config", "credential.helper", "store")
    git = Git(project.root, await for_transfer(repository, project.environment))

    def ask(url):
        return git.run("credential", "fill", feed=f"url={url}\n".encode(), allow=(0, 128)).stdout

    given = ask(f"{github.origin}/acme/shop.git")
    assert f"password={github.token}".encode() in given
    assert ask(f"{github.store}/acme/shop.git") == b""
    git.run("credential", "approve", feed=given)
    assert not (project.user / ".git-credentials").exists()
    assert github.token.encode() not in git.run("config", "--list").stdout
