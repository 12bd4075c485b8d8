"""The permissions in a user's own OpenCode configuration, which ours would replace."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from treadle.adapters.agents.dialect import place
from treadle.adapters.agents.wire import parse

OPENCODE_FILES = ("opencode.json", "opencode.jsonc")

_STRING = r'("(?:\\.|[^"\\])*")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*[]}}])")


def opencode_permissions(folder: Path, environment: Mapping[str, str]) -> dict[str, object]:
    """By name or pattern, each an action or a table of them. The last that matches wins."""
    rules: dict[str, object] = {}
    for text in _opencode_configs(folder, environment):
        plain = _LAST_COMMA.sub(r"\1", _COMMENT.sub(r"\1", text))
        given = (parse(plain.encode(), dict) or {}).get("permission", {})
        for name, rule in (given if isinstance(given, dict) else {"*": given}).items():
            old = rules.get(name)
            rules[name] = old | rule if isinstance(old, dict) and isinstance(rule, dict) else rule
    return rules


def _opencode_configs(folder: Path, environment: Mapping[str, str]) -> Iterator[str]:
    """A later one overrides an earlier one."""
    own = Path(place(environment, "XDG_CONFIG_HOME", ".config"), "opencode")
    upwards = [folder, *folder.parents]
    depth = next((n for n, one in enumerate(upwards) if (one / ".git").exists()), 0)
    project = upwards[depth::-1]
    later = [*project, *(one / ".opencode" for one in project)]
    later += map(Path, filter(None, [environment.get("OPENCODE_CONFIG_DIR")]))
    for path in (
        *(own / name for name in ("config.json", *OPENCODE_FILES)),
        *map(Path, filter(None, [environment.get("OPENCODE_CONFIG")])),
        *(one / name for one in later for name in OPENCODE_FILES),
    ):
        with suppress(OSError):
            yield path.read_text("utf-8-sig", errors="replace")
    yield environment.get("OPENCODE_CONFIG_CONTENT", "")
