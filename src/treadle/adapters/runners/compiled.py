"""What the runners of compiled languages share: hooks/compiled, and reading source files."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from treadle.actors.counting import OutcomeOfTest
from treadle.adapters.runners.interface import FOLDER_VARIABLE, Run, UnreadableReport, read_report
from treadle.adapters.runners.records import install
from treadle.files import replacing

T = TypeVar("T")

# Any other command, and a run within a test, goes straight to the program.
_SHIM = """if [ -n "${variable}" ] && [ -x {python} ]; then
    case " $* " in {pattern}) exec {python} -BEsS {script} "$@" ;; esac
fi
exec {program} "$@"
"""


def shim(run: Run, program: str, pattern: str) -> dict[str, str]:
    """Hands the command to the program's hook if its words match a pattern of the shell."""
    script = shlex.quote(str(install(run, "compiled", "compiled") / f"run_{program}.py"))
    python = shlex.quote(str(Path(sys.executable).resolve()))
    values = {"python": python, "script": script, "program": program, "pattern": pattern}
    return {program: _SHIM.format(variable=FOLDER_VARIABLE, **values)}


def tell_hook(run: Run, name: str, text: str) -> None:
    with replacing(install(run, "compiled", "compiled") / name) as draft:
        draft.write_text(text, encoding="utf-8")


def recorded_facts(run: Run, pattern: str, kind: type[T]) -> Iterator[tuple[Path, list[T]]]:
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


def unbuilt(run: Run, *, may_skip: bool) -> OutcomeOfTest:
    """A file whose tests may skip themselves is not red, or they would have to pass later."""
    return "unrun" if may_skip and not run.old_code else "failed"
