"""The variables that let Treadle's own git act as a GitHub identity. No agent is given them."""

from collections.abc import Mapping

from treadle.adapters.github.apps import AppInstallation
from treadle.adapters.github.repositories import GitHubRepository
from treadle.text.git_settings import with_git_settings

# The shell's own printf, so the token is no program's argument.
_HELPER = """!f() { printf 'username=x-access-token\\npassword=%s\\n' "$TREADLE_GIT_TOKEN"; }; f"""


async def for_transfer(
    repository: GitHubRepository, environment: Mapping[str, str]
) -> dict[str, str]:
    """The environment for a fetch or a push. Git offers the token to GitHub's host alone."""
    server = repository.client.server
    settings = [
        (f"credential.{server.web}.helper", ""),  # No other helper answers, or stores the token.
        (f"credential.{server.web}.helper", _HELPER),
        (f"http.{server.web}/.extraHeader", ""),  # actions/checkout leaves its own token there.
        (f"url.{server.web}/.insteadOf", f"git@{server.host}:"),
        (f"url.{server.web}/.insteadOf", f"ssh://git@{server.host}/"),
    ]
    token = await repository.client.credential.token()
    return with_git_settings({**environment, "TREADLE_GIT_TOKEN": token}, settings)


async def authorship(repository: GitHubRepository) -> dict[str, str]:
    """What to add to the environment of a commit. Without an App, git's own settings hold."""
    credential = repository.client.credential
    if not isinstance(credential, AppInstallation):
        return {}
    name, email = await credential.bot(repository.client)
    return {
        f"GIT_{role}_{part}": value
        for role in ("AUTHOR", "COMMITTER")
        for part, value in (("NAME", name), ("EMAIL", email))
    }
