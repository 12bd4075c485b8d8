import pytest

from treadle.adapters.git.remotes import Remote
from treadle.adapters.git.repository import Repository
from treadle.adapters.github import GitHubError
from treadle.adapters.github.pushing import fork_at, merge_problem, rule_problem
from treadle.adapters.github.repositories import connect


@pytest.fixture
def git(project):
    return Repository(project.root, project.environment)


@pytest.mark.parametrize(
    ("rule", "bypass", "new", "refused"),
    [
        ("required_signatures", "never", False, True),
        ("required_signatures", "always", False, False),
        ("pull_request", "pull_requests_only", False, True),
        ("pull_request", "always", False, False),
        ("creation", "never", True, True),
        ("creation", "never", False, False),
        ("non_fast_forward", "never", False, False),
    ],
)
async def test_a_rule_refuses_whoever_cannot_bypass_it(github, git, rule, bypass, new, refused):
    github.add_rule("main", rule)
    github.bypass = bypass
    repository = await connect(github.environment, github.name)
    assert bool(await rule_problem(repository, git, "main", new=new)) == refused


async def test_branch_protection_is_read_without_administering(github, git):
    repository = await connect(github.environment, github.name)
    github.protect_pushes("main", viewer_can_push=False)
    assert "its branch protection" in await rule_problem(repository, git, "main")
    assert not await merge_problem(repository, git, "main")
    github.protect_pushes("main", signatures=True)
    assert "signed commits" in await merge_problem(repository, git, "main")


async def test_a_remote_that_is_a_fork_of_the_named_repository_is_known(project, github, git):
    remote = Remote(git, "origin")
    project.git("remote", "set-url", "origin", github.git_url)
    assert await fork_at(remote, "origin/shop", github.environment) is None
    github.open_upstream_pull("fix")
    assert await fork_at(remote, "Origin/shop", github.environment) == github.name
    project.git("config", "remote.origin.pushurl", f"{github.origin}/ann/shop.git")
    with pytest.raises(GitHubError, match="a remote of its own"):
        await fork_at(remote, github.name, github.environment)
