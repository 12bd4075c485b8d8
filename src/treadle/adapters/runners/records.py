"""Installing the code in hooks/, which runs inside a runner, and reading what it records.

Each run of a runner appends to a file of its own. A line is a letter for the outcome, a space and a
test's name. The line "end" says that the runner finished.
"""

import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import resources
from pathlib import Path
from typing import TypeVar, get_args

import msgspec

from treadle.actors.counting import OutcomeOfTest
from treadle.adapters.runners.interface import (
    FOLDER_VARIABLE,
    Invocation,
    RunnerReport,
    UnreadableReport,
    read_report,
)
from treadle.files import replacing

OUTCOMES: dict[str, OutcomeOfTest] = {f"{one[0]} ": one for one in get_args(OutcomeOfTest)}


def install(run: Invocation, language: str, name: str) -> Path:
    """Copy a folder of hooks, since a sandbox may hide Treadle's own files. Gives the copy."""
    folder = run.folder / name
    if not (settings := folder / "settings.json").exists():
        folder.mkdir(exist_ok=True)
        for source in resources.files(__package__).joinpath("hooks", language).iterdir():
            if source.is_file():
                with replacing(folder / source.name) as draft:
                    draft.write_bytes(source.read_bytes())
        values = {"root": str(run.root), "old_code": run.old_code, "only": files_to_run(run)}
        with replacing(settings) as draft:
            draft.write_text(json.dumps(values))
    return folder


def files_to_run(run: Invocation) -> list[str]:
    """Empty for all, as when only a fixture has changed, which any test may use."""
    if not run.only:
        return []
    only = set(run.only)
    files = ((name.partition("::")[0], name) for name in run.claimed)
    return sorted({file for file, name in files if file in only or name not in run.start})


def recorded(prefix: str, runner: str, run: Invocation) -> Iterator[RunnerReport]:
    for path in sorted(run.folder.glob(f"{prefix}-*.tests")):
        *lines, torn = read_report(path).decode(errors="replace").split("\n")
        tests = [(line[2:], OUTCOMES[line[:2]]) for line in lines if line[:2] in OUTCOMES]
        if torn or lines[-1:] != ["end"]:
            yield RunnerReport(runner, tests, "did not finish")
        elif len(tests) != len(lines) - 1:
            yield RunnerReport(runner, tests, "left a damaged report")
        elif tests:
            yield RunnerReport(runner, tests)


# What the runners of compiled languages share.


T = TypeVar("T")

# Any other command, and a run within a test, goes straight to the program.
_SHIM = """if [ -n "${variable}" ] && [ -x {python} ]; then
    case " $* " in {pattern}) exec {python} -BEsS {script} "$@" ;; esac
fi
exec {program} "$@"
"""


def shim(run: Invocation, program: str, pattern: str) -> dict[str, str]:
    """Hands the command to the program's hook if its words match a pattern of the shell."""
    script = shlex.quote(str(install(run, "compiled", "compiled") / f"run_{program}.py"))
    python = shlex.quote(str(Path(sys.executable).resolve()))
    values = {"python": python, "script": script, "program": program, "pattern": pattern}
    return {program: _SHIM.format(variable=FOLDER_VARIABLE, **values)}


def tell_hook(run: Invocation, name: str, text: str) -> None:
    with replacing(install(run, "compiled", "compiled") / name) as draft:
        draft.write_text(text, encoding="utf-8")


def recorded_facts(run: Invocation, pattern: str, kind: type[T]) -> Iterator[tuple[Path, list[T]]]:
    """Each file that a hook wrote, with its lines of JSON."""
    for path in sorted(run.folder.glob(pattern)):
        try:
            yield path, msgspec.json.Decoder(kind).decode_lines(read_report(path))
        except (msgspec.MsgspecError, UnicodeError) as error:
            raise UnreadableReport(f"the test report {path.name} is damaged: {error}") from error


def source_text(path: Path) -> str:
    with suppress(UnreadableReport):
        return read_report(path).decode(errors="replace")
    return ""


def unbuilt(run: Invocation, *, may_skip: bool) -> OutcomeOfTest:
    """A file whose tests may skip themselves is not red, or they would have to pass later."""
    return "unrun" if may_skip and not run.old_code else "failed"
