"""Getting hooks/python into each Python that a check starts."""

import re
import shlex
from contextlib import suppress

from treadle.adapters.runners.interface import Hook, Run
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
SCRIPTS = ("Makefile", "makefile", "GNUmakefile", "justfile", "Justfile", "package.json")
SCRIPT_BYTES = 64 << 10

_LOSES_HOOK = re.compile(r"PYTHONPATH|python[\d.]* +-[IE]\b")
_RESTORE = """case :$PYTHONPATH: in *:{hooks}:*) ;; *)
    export PYTHONPATH={hooks}"${{PYTHONPATH:+:$PYTHONPATH}}"
esac
"""
_ISOLATED = """case "$1 $2 $3" in -[IE]" -m pytest" | -[IE]" -m unittest")
    flag=$1; shift 2; exec {program} "$flag" {hooks}/_treadle_isolated.py "$@"
esac
"""


def python_hook(run: Run) -> Hook:
    """Shims put back a PYTHONPATH that the command replaces. They show, so most checks get none."""
    hooks = str(install(run, "python"))
    shims, text = {}, _text_of_command(run)
    if _LOSES_HOOK.search(text):
        quoted = shlex.quote(hooks)
        pythons = {"python", "python3", *re.findall(r"\bpython3\.\d+\b", text)}
        for program in (*LAUNCHERS, *sorted(pythons)):
            script = _RESTORE + _ISOLATED * (program in pythons) + 'exec {program} "$@"'
            shims[program] = script.format(hooks=quoted, program=program)
    return Hook(search_paths={"PYTHONPATH": hooks}, shims=shims)


def _text_of_command(run: Run) -> str:
    """With the scripts that it may run."""
    texts = [run.command]
    for name in {*SCRIPTS, *re.findall(r"[\w./-]+", run.command)}:
        with suppress(OSError):
            if (path := run.cwd / name).is_file():
                with path.open(errors="replace") as file:
                    texts.append(file.read(SCRIPT_BYTES))
    return "\n".join(texts)
