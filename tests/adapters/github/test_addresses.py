import pytest

from treadle.adapters.github import GitHubError
from treadle.adapters.github.addresses import repository_of, server_of


@pytest.mark.parametrize(
    "url",
    [
        "https://github.com/acme/shop.js",
        "https://me:secret@GitHub.com/acme/shop.js.git/",
        "git@github.com:acme/shop.js.git",
        "ssh://git@ssh.github.com:443/acme/shop.js.git",
    ],
)
def test_a_remote_names_its_repository(url):
    assert repository_of(url, {}) == "acme/shop.js"


@pytest.mark.parametrize(
    "url", ["https://me:secret@example.com/a/b", "/srv/a/b", "github.com/a/.."]
)
def test_any_other_remote_is_refused_without_being_shown(url):
    with pytest.raises(GitHubError, match="GH_REPO") as raised:
        repository_of(url, {})
    assert url not in str(raised.value)
    assert repository_of(url, {"GH_REPO": "acme/shop"}) == "acme/shop"


@pytest.mark.parametrize(
    ("host", "api"),
    [
        ("github.com", "https://api.github.com"),
        ("acme.ghe.com", "https://api.acme.ghe.com"),
        ("api.example.com", "https://api.example.com/api/v3"),
    ],
)
def test_a_host_and_its_api_imply_each_other(host, api):
    server = server_of({"GH_HOST": host})
    assert server == server_of({"GITHUB_API_URL": f"{api}/"})
    assert (server.api, server.web) == (api, f"https://{host}")


@pytest.mark.parametrize(
    "api", ["http://example.com", "https://a:b@example.com", "x", "https://x:y"]
)
def test_an_unsafe_api_is_refused(api):
    with pytest.raises(GitHubError, match="not fit to be sent a token"):
        server_of({"GITHUB_API_URL": api})
