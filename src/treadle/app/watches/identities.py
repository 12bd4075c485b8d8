"""A role's GitHub App. A file may name one, but only the person's environment can offer it."""

from collections.abc import Mapping

from treadle.actors.watch.events import WatchTerms
from treadle.adapters.github import GitHubError, credentials

DISPLACED = "TREADLE_DISPLACED_KEY_FILE"  # A sandbox hides the key files that variables name.


def acting_as(app: str | None, environment: Mapping[str, str]) -> dict[str, str]:
    """The environment, with this App as its credential. No other ever stands in for it."""
    if app is None:
        return dict(environment)
    name = app.upper().replace("-", "_")
    ours = [f"TREADLE_{name}_APP_{end}" for end in ("ID", "PRIVATE_KEY", "PRIVATE_KEY_FILE")]
    number, key, file = (environment.get(variable, "").strip() for variable in ours)
    if not (number or key or file):
        number, key = (environment.get(f"SQUAD_{name}_{v}", "") for v in ("APP_ID", "PRIVATE_KEY"))
    if not number or bool(key) == bool(file):
        raise GitHubError(
            f'the GitHub App "{app}" needs {ours[0]}, and one of {ours[2]} and {ours[1]}. '
            "Set those, and start the watch again."
        )
    displaced = {DISPLACED: environment.get(credentials.KEY_FILE, "")}
    return {
        **environment,
        **displaced,
        credentials.ID: number,
        credentials.KEY: key,
        credentials.KEY_FILE: file,
    }


def for_role(terms: WatchTerms, name: str | None, environment: Mapping[str, str]) -> dict[str, str]:
    apps_by_role: dict[str | None, str | None] = {role.name: role.app for role in terms.roles}
    apps_by_role[None] = None
    if name not in apps_by_role:
        raise GitHubError(f'the role "{name}" is gone. Restore it, and start the watch again.')
    return acting_as(apps_by_role[name], environment)
