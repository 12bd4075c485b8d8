"""pytest and unittest: getting hooks/python into each Python that a check starts.

pytest reports through a plugin, and unittest through the result that its runner fills.
"""

import re
import shlex

from treadle.adapters.runners.interface import Hook, Invocation
from treadle.adapters.runners.records import install

LAUNCHERS = (
    "pytest",
    "py.test",
    "coverage",
    "uv",
    "poetry",
    "pdm",
    "hatch",
    "pipenv",
    "tox",
    "nox",
)

_LOSES_HOOK = re.compile(r"PYTHONPATH|python[\d.]* +-[IE]\b")
_ASSIGNMENT = re.compile(
    r"(?:^|&&|;) *(?:export +)?(?:\w+=[\w./:-]* +)*PYTHONPATH=(?=[\w./]|\$PWD|\$\(pwd\))"
)
_RESTORE = """case :$PYTHONPATH: in *:{hooks}:*) ;; *)
    export PYTHONPATH={hooks}"${{PYTHONPATH:+:$PYTHONPATH}}"
esac
"""
_ISOLATED = """case "$1 $2 $3" in -[IE]" -m pytest" | -[IE]" -m unittest")
    flag=$1; shift 2; exec {program} "$flag" {hooks}/_treadle_isolated.py "$@"
esac
"""


def prepare(run: Invocation) -> Hook:
    """Shims put back a PYTHONPATH that the command replaces. They show, so most checks get none."""
    hooks = str(install(run, "python", "python"))
    shims, text = {}, run.scripts
    if _LOSES_HOOK.search(text):
        quoted = shlex.quote(hooks)
        pythons = {"python", "python3", *re.findall(r"\bpython3\.\d+\b", text)}
        for program in (*LAUNCHERS, *sorted(pythons)):
            script = _RESTORE + _ISOLATED * (program in pythons) + 'exec {program} "$@"'
            shims[program] = script.format(hooks=quoted, program=program)
    command = _keeping(shlex.quote(hooks), run.command)
    return Hook(search_paths={"PYTHONPATH": hooks}, shims=shims, command=command)


def _keeping(hooks: str, command: str) -> str | None:
    """No shim sees `PYTHONPATH=src .venv/bin/pytest`. Only what is plainly shell is edited."""
    plain = re.split(r"""["'`\\<#]""", command)[0]
    edited = _ASSIGNMENT.sub(lambda match: f"{match[0]}{hooks}:", plain)
    return edited + command[len(plain) :] if edited != plain else None
