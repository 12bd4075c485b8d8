"""Reading `treadle.toml`, and laying flags over the repository's file over the user's."""

from collections.abc import Container, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from treadle.adapters.home import user_folder
from treadle.app.settings.options import DAEMON_OPTIONS, OPTIONS, ROLES, OptionSpec, Trust
from treadle.errors import TreadleError
from treadle.files import read_text
from treadle.text.values import from_toml

FILE_NAME = "treadle.toml"

# A key may be spelt as its flag is, too.
_BY_NAME = {
    name: option
    for option in (*OPTIONS, *DAEMON_OPTIONS, ROLES)
    for name in (option.flag[2:].replace("-", "_"), option.key)
}

Layer = Mapping[str, Any]

PERSONAL = "personal"
"""The key under which `configured` has the settings as they would be with no repository's file."""


def user_file() -> Path | None:
    path = user_folder() / FILE_NAME
    return path if path.exists() else None


def users_settings() -> Layer:
    path = user_file()
    return read_file(path, personal=True) if path else {}


def repository_file(folder: Path, root: Path) -> Path | None:
    """The nearest one, from the folder up to the root."""
    within = (
        place / FILE_NAME for place in (folder, *folder.parents) if place.is_relative_to(root)
    )
    return next((path for path in within if path.exists()), None)


def configured(folder: Path, root: Path, flags: Layer) -> Layer:
    """Every setting that was given."""
    settings = users = overlay({}, users_settings())
    if nearest := repository_file(folder, root):
        settings = overlay(
            settings, tightening(settings, read_file(nearest, personal=False), nearest)
        )
    return {**overlay(settings, flags), PERSONAL: overlay(users, flags)}


def tightening(users: Layer, repository: Layer, path: Path) -> Layer:
    """The repository's file can add to the user's safeguards, and take none away."""
    settings = dict(repository)
    for option in OPTIONS:
        key, order = option.key, option.kind.choices.index
        if key not in users or key not in repository:
            continue
        if option.trust is Trust.ADDS:
            # The last glob that matches decides, so a `!` of the repository's must come first.
            settings[key] = (*repository[key], *users[key])
        elif option.trust is Trust.TIGHTENS and order(repository[key]) < order(users[key]):
            raise TreadleError(
                f'{path}: an agent can write this file, so it cannot loosen "{key}" '
                f"from {users[key]}. Remove that line, and give {option.flag} if you mean it."
            )
    return settings


def privileged(flags: Layer) -> list[str]:
    """The flags that do what the repository's file may not."""
    users = users_settings()

    def loosens(option: OptionSpec) -> bool:
        key, order = option.key, option.kind.choices.index
        if option.trust is Trust.ADDS and users.get(key):
            return bool(flags[key][-len(users[key]) :] != users[key])
        if option.trust is Trust.TIGHTENS and key in users:
            return order(flags[key]) < order(users[key])
        if key == "pr":  # `ci` always turns it off.
            return bool(flags[key])
        return option.trust is Trust.PERSONAL or (option.trust is Trust.ENABLES and not flags[key])

    return [
        option.opposite_flag if option.trust is Trust.ENABLES else option.flag
        for option in OPTIONS
        if option.key in flags and loosens(option)
    ]


def refuse(flags: Layer, keys: Container[str], what: str) -> None:
    """For the options of `run` that another command decides. `what` completes "it cannot".

    Such a command gives its tracks a worktree and the daemon, so asking for those is harmless.
    """
    for option in OPTIONS:
        implied = option.key in ("worktree", "detach") and flags.get(option.key)
        if option.key in keys and option.key in flags and not implied:
            raise TreadleError(f"{option.flag} cannot {what}. Leave it out.")


def overlay(below: Layer, above: Layer) -> Layer:
    """Choosing another agent also drops the model and effort that were meant for the old one.

    Choosing a reviewer also turns the review on.
    """
    if above.get("reviewer"):
        above = {"review": True, **above}
    agent = "command" if above.get("agent_command") else above.get("agent")
    if agent is None:
        return {**below, **above}
    if above.get("agent", agent) != agent:
        raise TreadleError("both an agent and an agent command are given. Choose one.")
    meant_for = below.get("agent", None if agent == "command" else agent)
    dropped = {} if meant_for == agent else dict.fromkeys(("agent_command", "model", "effort"))
    if agent == "command":
        dropped |= dict.fromkeys(("max_tokens", "max_cost"))  # It reports neither.
    return {**below, **dropped, **above, "agent": agent}


def read_file(path: Path, *, personal: bool) -> Layer:
    try:
        table = from_toml(read_text(path))
    except ValueError as error:
        raise TreadleError(f"{path} is not valid TOML: {error}. Fix that line.") from error
    return read_table(table, path, personal=personal)


def read_table(table: Layer, path: Path | str, *, personal: bool) -> Layer:
    settings: dict[str, object] = {}
    for key, value in table.items():
        name = key.lower().replace("-", "_")
        option = _BY_NAME.get(name)
        if option is None and isinstance(value, dict):
            raise TreadleError(f"{path}: there is no section [{key}]. Remove that line.")
        if option is None:
            near = get_close_matches(name, _BY_NAME, n=1)
            hint = f'Did you mean "{near[0]}"?' if near else "`treadle run --help` lists them."
            raise TreadleError(f'{path}: unknown key "{key}". {hint}')
        if option.trust is Trust.PERSONAL and not personal:
            raise TreadleError(
                f'{path}: an agent can write this file, so it cannot set "{key}". '
                f"Give {option.flag}, or set it in {user_folder() / FILE_NAME}."
            )
        if option.key in settings:
            raise TreadleError(f'{path}: "{option.key}" is set twice. Remove one.')
        try:
            settings[option.key] = option.kind.read(value)
        except ValueError as error:
            raise TreadleError(f'{path}: "{key}": {str(error).rstrip(".")}.') from error
        if option.trust is Trust.ENABLES and not (personal or settings[option.key]):
            raise TreadleError(
                f'{path}: an agent can write this file, so it cannot turn "{key}" off. '
                f"Give {option.opposite_flag}, or set it in {user_folder() / FILE_NAME}."
            )
    return settings
