"""Learning each test's outcome from whichever runners a check starts. See `interface`."""

import shlex
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from treadle.adapters.runners.interface import (
    FOLDER_VARIABLE,
    Hook,
    Invocation,
    Runner,
    RunnerReport,
    UnreadableReport,
)
from treadle.files import replacing

# A version manager's own shim may search PATH again, and must not find this one.
_SHIM = """#!/bin/sh
shims=:{folder}: PATH=:$PATH:
while case $PATH in *"$shims"*) ;; *) false ;; esac; do
    PATH=${{PATH%%"$shims"*}}:${{PATH#*"$shims"}}
done
PATH=${{PATH#:}}; PATH=${{PATH%:}}
{script}
"""


@cache
def runners() -> dict[str, Runner]:
    """They are imported only once a check runs."""
    from treadle.adapters.runners import cargo, go, javascript, jvm, python
    from treadle.adapters.runners.records import recorded

    return {
        "cargo": Runner(cargo.prepare, cargo.read),
        "go": Runner(go.prepare, go.read),
        "gradle": Runner(jvm.prepare_gradle, jvm.read_gradle),
        "jest": Runner(javascript.prepare, partial(recorded, "jest", "Jest")),
        "maven": Runner(jvm.prepare_maven, jvm.read_maven),
        "node": Runner(javascript.prepare, partial(recorded, "node", "node --test")),
        "pytest": Runner(python.prepare, partial(recorded, "pytest", "pytest")),
        "unittest": Runner(python.prepare, partial(recorded, "unittest", "unittest")),
        "vitest": Runner(javascript.prepare, partial(recorded, "vitest", "Vitest")),
    }


def hooked_command(run: Invocation) -> list[str]:
    """Write the hooks, and give the words that run the check's command with them."""
    run.folder.mkdir(parents=True, exist_ok=True)
    lines = [f"export {FOLDER_VARIABLE}={shlex.quote(str(run.folder))}"]
    command = run.command
    for runner in runners().values():
        hook = runner.prepare(run)
        lines += _install(hook, run.folder / "shims")
        command = hook.command or command
    script = run.folder / "hooks.sh"  # The runners of one language give the same lines.
    with replacing(script) as draft:
        draft.write_text("\n".join(dict.fromkeys(lines)) + "\n", errors="surrogateescape")
    # A sandbox of the user's own may not show the folder.
    start = 'if [ -w "$1" ]; then . "$1"; fi; exec /bin/sh -c "$2"'
    return ["/bin/sh", "-c", start, "/bin/sh", str(script), command]


def _install(hook: Hook, shims: Path) -> Iterator[str]:
    for name, value in hook.variables.items():
        yield f"export {name}={shlex.quote(value)}"
    for name, value in hook.options.items():
        yield f'export {name}="${{{name}:+${name} }}"{shlex.quote(value)}'
    for name, value in hook.search_paths.items():
        yield f'export {name}={shlex.quote(value)}"${{{name}:+:${name}}}"'
    # Only the check's own shell knows its PATH, and so which programs are there to stand in for.
    for program, script in hook.shims.items():
        folder = shims / program
        folder.mkdir(parents=True, exist_ok=True)
        quoted = shlex.quote(str(folder))
        with replacing(folder / program) as draft:
            draft.write_text(_SHIM.format(folder=quoted, script=script), errors="surrogateescape")
            draft.chmod(0o755)
        yield f"if command -v {shlex.quote(program)} >/dev/null; then PATH={quoted}:$PATH; fi"


def read_reports(run: Invocation) -> Iterator[RunnerReport]:
    for name, runner in runners().items():
        try:
            yield from runner.read(run)
        except UnreadableReport as error:
            yield RunnerReport(name, problem=f"could not be counted: {error}")
