"""What a step of GitHub Actions may say to its runner, and what an agent may not."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from treadle.text.excerpts import clip
from treadle.ui.cli.output.terminal import rows
from treadle.views.narration import Line

COMMAND_FILES = ("OUTPUT", "STEP_SUMMARY", "ENV", "PATH", "STATE")
MAX_SUMMARY = 100_000  # Characters. GitHub drops a whole summary that is over 1 MiB.


@dataclass(frozen=True)
class Step:
    files: Mapping[str, str | None]

    def set_outputs(self, **outputs: str | bool) -> None:
        """Values are our own words, so none has a line break."""
        lines = (f"{name}={str(value).lower()}\n" for name, value in outputs.items())
        self._append("OUTPUT", "".join(lines))

    def summarise(self, title: str, lines: Iterable[Line]) -> None:
        """The lines are an indented code block, which no text within it can close."""
        text = clip("\n".join(row for line in lines for row in rows(line, None)), MAX_SUMMARY)
        block = "".join(f"    {row}\n" for row in text.splitlines())
        self._append("STEP_SUMMARY", f"\n### Treadle: {title}\n\n{block}\n")

    def _append(self, file: str, text: str) -> None:
        if path := self.files.get(file):
            with Path(path).open("a", encoding="utf-8") as opened:
                opened.write(text)


@contextmanager
def open_step() -> Iterator[Step]:
    """Nothing printed within is a workflow command, and no child is told of the runner's files."""
    step = Step({name: os.environ.pop(f"GITHUB_{name}", None) for name in COMMAND_FILES})
    if os.environ.get("GITHUB_ACTIONS") != "true":
        yield step
        return
    token = os.urandom(16).hex()
    os.dup2(sys.stdout.fileno(), sys.stderr.fileno())  # The runner reads two streams in no order.
    print(f"::stop-commands::{token}", flush=True)
    yield step
    print(f"::{token}::", flush=True)  # Not after an exception, which is yet to be printed.
