"""Installing the code in hooks/, which runs inside a runner, and reading what it records.

Each run of a runner appends to a file of its own. A line is a letter for the outcome, a space and a
test's name. The line "end" says that the runner finished.
"""

import json
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import get_args

from treadle.actors.counting import OutcomeOfTest
from treadle.adapters.runners.interface import Report, Run, read_report
from treadle.files import replacing

OUTCOMES: dict[str, OutcomeOfTest] = {f"{one[0]} ": one for one in get_args(OutcomeOfTest)}


def install(run: Run, language: str, name: str) -> Path:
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


def files_to_run(run: Run) -> list[str]:
    """Empty for all, as when only a fixture has changed, which any test may use."""
    if not run.only:
        return []
    only = set(run.only)
    files = ((name.partition("::")[0], name) for name in run.claimed)
    return sorted({file for file, name in files if file in only or name not in run.start})


def recorded(run: Run, prefix: str, runner: str) -> Iterator[Report]:
    for path in sorted(run.folder.glob(f"{prefix}-*.tests")):
        *lines, torn = read_report(path).decode(errors="replace").split("\n")
        tests = [(line[2:], OUTCOMES[line[:2]]) for line in lines if line[:2] in OUTCOMES]
        if torn or lines[-1:] != ["end"]:
            yield Report(runner, tests, "did not finish")
        elif len(tests) != len(lines) - 1:
            yield Report(runner, tests, "left a damaged report")
        elif tests:
            yield Report(runner, tests)
