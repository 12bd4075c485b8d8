"""Checks as they are declared: by flags and `treadle.toml`, or as ynh's sensors."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from treadle.actors.checks import Check, Command, Format, Hook, JudgePrompt, Reports, Role, Source
from treadle.errors import TreadleError
from treadle.text.values import fields, from_json, named, switch, text, texts, within

KINDS = (
    "command",
    "files",
    "hook",
    "judge",
)
"""The kinds of check. Each is a key that declares one, and the file that runs it."""

HOOK = "pre-commit"

KEYS = (*KINDS, "role", "agent", "exclusive")

ROLES: Mapping[str, Role] = {
    "regular": "regular",
    "final": "final",
    "recovery": "recovery",
    "convergence-verifier": "final",
    "stuck-recovery": "recovery",
}
FORMATS: Mapping[str, Format] = {"junit-xml": "junit-xml", "junit": "junit-xml", "sarif": "sarif"}
SENSOR_KEYS = ("source", "role", "output", "category")


def read_checks(value: object) -> tuple[Check, ...]:
    """One command, a list of commands or of tables that have a name, or a table by name."""
    if isinstance(value, Mapping):
        checks = [_declared(name, table) for name, table in named(value).items()]
    else:
        entries = value if isinstance(value, list | tuple) else [value]
        checks = [_listed(number, entry) for number, entry in enumerate(entries, 1)]
    return _distinct(checks)


def _listed(number: int, entry: object) -> Check:
    if not isinstance(entry, Mapping):
        return Check(text(entry), Command(text(entry)))
    with within(f"check {number}"):
        table = fields(entry, ("name", *KEYS))
        with within('"name"'):
            name = text(table.pop("name", None))
    return _declared(name, table)


def _declared(name: str, value: object) -> Check:
    if name.lower() in (*KINDS, "role", "exclusive") and not isinstance(value, Mapping):
        raise ValueError(f'"{name}" belongs to no check. Put it under a heading [checks.NAME]')
    with within(f'check "{name}"'):
        table = {"command": value} if isinstance(value, str) else value
        given = fields(table, KEYS)
        source = _source(given)
        if "agent" in given:
            if not isinstance(source, JudgePrompt):
                raise ValueError('only a judge has an "agent". Remove that line')
            with within('"agent"'):
                source = replace(source, agent=read_judging_agent(given["agent"]))
        with within('"exclusive"'):
            exclusive = switch(given.get("exclusive", False))
        check = Check(name, source, _role(given.get("role", "regular")), exclusive)
        if exclusive and not (check.command or isinstance(source, Hook)):
            raise ValueError('only a command can be "exclusive". Remove that line')
        return check


def read_judging_agent(value: object) -> str:
    spelling = text(value).strip()
    if not re.fullmatch(r"(?s)(command|acp):.+|[^\s@:]+(@\S.*)?", spelling):
        raise ValueError(f"it must be AGENT, AGENT@MODEL or command:CMD, and not {value!r}")
    return spelling


def _source(given: Mapping[str, Any]) -> Source:
    def words(key: str) -> str:
        with within(f'"{key}"'):
            return text(given[key])

    match [key for key in KINDS if key in given]:
        case ["command"]:
            return Command(words("command"))
        case ["files"]:
            return Reports(_globs(given["files"]))
        case ["command", "files"]:
            return Reports(_globs(given["files"]), words("command"))
        case ["hook"] if words("hook").strip().lower() == HOOK:
            return Hook(HOOK)
        case ["hook"]:
            raise ValueError(f'"hook" must be "{HOOK}", and not {words("hook")!r}')
        case [kind]:
            return JudgePrompt(kind, words(kind))
        case []:
            raise ValueError(f"it has nothing to run. Give {_either(KINDS)}")
    *others, kind = (key for key in KINDS if key in given)
    raise ValueError(f"a {kind} cannot have {_either(others)} too. Make two checks")


def _either(keys: Iterable[str]) -> str:
    return " or ".join(", ".join(f'"{key}"' for key in keys).rsplit(", ", 1))


def _globs(value: object) -> tuple[str, ...]:
    with within('"files"'):
        globs = texts(value)
        if not globs or not all(glob.strip("./") for glob in globs):
            raise ValueError("it must name files, as in reports/*.xml")
        if any(re.search(r"[^/]\*\*|\*\*[^/]", glob) for glob in globs):
            raise ValueError('"**" must stand for whole folders, as in reports/**/*.xml')
        return globs


def _role(value: object) -> Role:
    if role := ROLES.get(str(value).strip().lower()):
        return role
    raise ValueError(f'"role" must be regular, final or recovery, and not {value!r}')


def read_sensor(name: str, value: object, focuses: Mapping[str, str]) -> Check:
    """A check in ynh's shape. Its `category` only describes it."""
    sensor = fields(value, SENSOR_KEYS)
    with within('"source"'):
        given = fields(sensor.get("source"), ("command", "files", "focus"))
        if not given or ("focus" in given and len(given) > 1):
            raise ValueError('give one of "command", "files" and "focus"')
        source = _source({"judge": _prompt(given["focus"], focuses)} if "focus" in given else given)
    with within('"output"'):
        output = fields(sensor.get("output", {}), ("format", "channel", "path"))
    if isinstance(source, Reports):
        source = replace(source, format=FORMATS.get(str(output.get("format")).lower()))
    return Check(name, source, _role(sensor.get("role", "regular")))


def _prompt(focus: object, focuses: Mapping[str, str]) -> str:
    if not isinstance(focus, str):
        with within('"focus"'):
            return read_focus(focus)
    if focus not in focuses:
        others = f"Choose {', '.join(focuses)}, or write" if focuses else "Write"
        raise ValueError(f'no focus "{focus}" is known here. {others} {{"prompt": "..."}}')
    return focuses[focus]


def read_focus(value: object) -> str:
    focus = fields(value, ("prompt", "profile"))
    with within('"prompt"'):
        return text(focus.get("prompt"))


def read_overlay(value: object) -> Mapping[str, Any]:
    """Names of checks, each with the keys of a sensor that are to be replaced."""
    overlay = named(from_json(value) if isinstance(value, str) else value)
    for name, changes in overlay.items():
        with within(f'check "{name}"'):
            overlay[name] = fields(changes, SENSOR_KEYS)
    return overlay


def patch(
    checks: tuple[Check, ...], overlay: Mapping[str, Any], focuses: Mapping[str, str]
) -> tuple[Check, ...]:
    if not overlay:
        return checks
    by_name = {check.name: check for check in checks}
    for name, changes in overlay.items():
        if name not in by_name:
            known = f"The checks are: {', '.join(by_name)}." if by_name else "There are none."
            raise TreadleError(f'--sensor-overlay: there is no check "{name}" to patch. {known}')
        try:
            by_name[name] = _patched(by_name[name], changes, focuses)
        except ValueError as error:
            raise TreadleError(f'--sensor-overlay: check "{name}": {error}.') from error
    return tuple(by_name.values())


def _patched(old: Check, changes: Mapping[str, Any], focuses: Mapping[str, str]) -> Check:
    """What ynh's shape has no word for is kept."""
    if isinstance(old.source, Hook) and "source" not in changes:
        return replace(old, role=_role(changes.get("role", old.role)))
    new = read_sensor(old.name, {**_as_sensor(old), **changes}, focuses)
    if isinstance(old.source, JudgePrompt) and isinstance(new.source, JudgePrompt):
        new = replace(new, source=replace(new.source, agent=old.source.agent))
    return replace(new, exclusive=old.exclusive)


def _as_sensor(check: Check) -> dict[str, object]:
    source: dict[str, object] = {"command": check.command} if check.command else {}
    output: dict[str, object] = {}
    match check.source:
        case Reports(files=files, format=declared):
            source["files"], output["format"] = files, declared
        case JudgePrompt("judge", prompt):
            source["focus"] = {"prompt": prompt}
    return {"source": source, "role": check.role, "output": output}


def combine(*groups: Iterable[Check]) -> tuple[Check, ...]:
    try:
        return _distinct(check for group in groups for check in group)
    except ValueError as error:
        raise TreadleError(f"among the settings, the harness and the plan, {error}.") from error


def _distinct(checks: Iterable[Check]) -> tuple[Check, ...]:
    by_name: dict[str, Check] = {}
    for check in checks:
        if by_name.setdefault(check.name, check) != check:
            raise ValueError(f'two different checks are named "{check.name}". Rename one')
    return tuple(by_name.values())
