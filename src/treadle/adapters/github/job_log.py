"""Finding the steps that failed in the log of an Actions job, by the lines that the runner adds."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from heapq import nsmallest
from typing import IO

from treadle.adapters.github.checks import JobStep
from treadle.text.excerpts import BLOCK, TIMESTAMP
from treadle.text.redaction import strip_controls

MAX_STEPS = 3  # That share one job's room.
MAX_HEADER = 64_000  # Bytes of a step's script or inputs that are read.

_STAMP = rb"(?:\xef\xbb\xbf)?(?:(?P<time>[0-9-]{10}T[0-9:]{8})[0-9.]{0,10}Z )?"
_MARKER = re.compile(
    _STAMP
    + rb"""(?x:
        (?P<run> \#\#\[group\]Run[ ] ) | (?P<close> \#\#\[endgroup\] ) | (?P<error> \#\#\[error\] )
      | (?P<script> \x1b\[36;1m ) | (?P<settings> (?:with|env): \r?$ | shell:[ ] )
      | (?P<runner> Post[ ]job[ ]cleanup\. | Cleaning[ ]up[ ]orphan[ ]processes
          | Print[ ]service[ ]container[ ]logs: | Stop[ ]and[ ]remove[ ]container:
          | \#\#\[group\] (?: Checking[ ]docker[ ]version | Service[ ]container[ ]\S+[ ]failed )
        ) )"""
)
_MERGE = re.compile(_STAMP + rb"HEAD is now at \w+ Merge \w{40,64} into (?P<base>\w{40,64})\s*$")
_FOLDS = re.compile(r"^##\[(?:group\]|(?:endgroup|start-action|end-action).*\n?)", re.MULTILINE)
_SCRIPT = "\x1b[36;1m"  # The colour in which the runner prints a step's script.


@dataclass
class LoggedStep:
    """Its places in the file. The header, with its command, is from `start` to `output`."""

    start: int
    output: int
    end: int = 0
    is_runners: bool = False
    """Set-up or clean-up, which the workflow's author did not write."""
    has_error: bool = False
    error_time: str = ""


def failed_steps(file: IO[bytes], failed: Sequence[JobStep]) -> list[LoggedStep]:
    """The steps that printed an error, or else the last that ran.

    Those that failed the job come first. The rest may have had `continue-on-error`, and may still
    hold the cause.
    """
    with_errors = (step for step in _steps(file) if step.has_error)
    found = nsmallest(MAX_STEPS, with_errors, key=lambda step: not _is_among(step, failed))
    return found or [max(_steps(file), key=lambda step: (not step.is_runners, step.start))]


def merged_base(file: IO[bytes]) -> str | None:
    """The base's commit, if the job checked out a pull request's test merge."""
    file.seek(0)
    while line := file.readline(BLOCK):
        if found := _MERGE.match(line):
            return found["base"].decode()
    return None


def command_of(file: IO[bytes], step: LoggedStep) -> str:
    """The script, or the action and its inputs. Empty for one of the runner's own steps."""
    file.seek(step.start)
    size = step.output - step.start
    header = file.read(min(size, MAX_HEADER))
    if size > MAX_HEADER:
        header = header.rpartition(b"\n")[0]  # Half a secret cannot be recognised.
    lines = TIMESTAMP.sub("", header.decode(errors="replace")).splitlines()
    if script := [line for line in lines if line.startswith(_SCRIPT)]:
        return strip_controls("\n".join(script))
    text = _FOLDS.sub("", strip_controls("\n".join(lines)))
    return text.removeprefix("Run ").partition("\nenv:")[0].partition("\nshell: ")[0].rstrip()


def output_of(file: IO[bytes], step: LoggedStep) -> Iterator[str]:
    """As `excerpt` takes it, many lines at a time."""
    file.seek(step.output)
    while block := file.read(min(BLOCK, step.end - file.tell())):
        block += file.readline(min(BLOCK, step.end - file.tell()))
        text = TIMESTAMP.sub("", block.decode(errors="replace"))
        yield _FOLDS.sub("", text).removesuffix("\n")


def _steps(file: IO[bytes]) -> Iterator[LoggedStep]:
    file.seek(0)
    step, place = LoggedStep(0, 0, is_runners=True), 0
    title: int | None = None
    in_header = False
    while line := file.readline(BLOCK):
        start, place = place, place + len(line)
        marker = _MARKER.match(line)
        kind = marker.lastgroup if marker else None
        # A script can open a group named "Run ..." too, but no script or settings follow that.
        if title is not None and kind in ("script", "settings", "close"):
            step.end = title
            yield step
            step, in_header = LoggedStep(title, start), True
        title = start if kind == "run" else None
        if kind == "close" and in_header:
            step.output, in_header = place, False
        elif kind == "runner":
            step.end = start
            yield step
            step, in_header = LoggedStep(start, start, is_runners=True), False
        elif marker and kind == "error":
            step.has_error, step.error_time = True, (marker["time"] or b"").decode()
    step.end = place
    yield step


def _is_among(step: LoggedStep, listed: Sequence[JobStep]) -> bool:
    """The log has no step's name, so they are matched by time, which GitHub gives in seconds."""

    def stamp(time: datetime) -> str:
        return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%S}"

    return any(
        stamp(one.started_at) <= step.error_time <= stamp(one.completed_at + timedelta(seconds=1))
        for one in listed
        if one.started_at and one.completed_at
    )
