"""What an agent is shown of a failure: the job, the step, part of its log and the annotations."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import IO

import trio

from treadle.actors.ci import CiCheck
from treadle.adapters.github import GitHubError, RequestRefused, Unavailable
from treadle.adapters.github.checks import (
    ACTIONS,
    GitHubCheckRun,
    JobStep,
    WorkflowJob,
    annotations,
    where_it_ran,
)
from treadle.adapters.github.client import RETRY_SECONDS
from treadle.adapters.github.job_log import (
    LoggedStep,
    command_of,
    failed_steps,
    merged_base,
    output_of,
)
from treadle.adapters.github.repositories import GitHubRepository
from treadle.engine.failures import retry
from treadle.text.excerpts import excerpt, failure_list
from treadle.text.redaction import Redactor
from treadle.text.shorten import clip, listed

MAX_EVIDENCE = 16_000  # Characters in all, which leaves room in a prompt of 20,000.
MAX_SHOWN = 3  # Failures that share the room. With more, none would have enough for its cause.
MAX_OTHERS = 1_000  # Characters for naming the rest.
MAX_LOG_BYTES = 1 << 30  # A log waits on disk while it is read.

_MATRIX = re.compile(r" \([^()]*\)$")


async def gather(
    repository: GitHubRepository, failures: Sequence[CiCheck], redact: Redactor
) -> str:
    """Redacted, but not fenced. A part that cannot be had is said to be missing."""
    shown = _choose(failures)
    others = [f"{f.name} ({f.detail or f.state})" for f in failures if f not in shown]
    closing = clip(redact(f"Also not passing: {listed(others)}"), MAX_OTHERS) if others else ""
    room = MAX_EVIDENCE - len(closing)
    parts: list[str] = []
    for place, failure in enumerate(shown):
        share = room // (len(shown) - place) - 2
        parts.append(clip(redact(await _describe(repository, failure, share, redact)), share))
        room -= len(parts[-1]) + 2
    return "\n\n".join([*parts, closing]).rstrip()


def _choose(failures: Sequence[CiCheck]) -> list[CiCheck]:
    """One job of each matrix before a second of any, since those tend to fail alike."""
    seen = Counter[str]()

    def rank(failure: CiCheck) -> tuple[int, bool]:
        seen[kind := _MATRIX.sub("", failure.name.rpartition(" / ")[2])] += 1
        return seen[kind], not failure.run

    failed = sorted((failure for failure in failures if failure.state == "failed"), key=rank)
    return sorted(failed[:MAX_SHOWN], key=lambda failure: bool(failure.run))


async def _describe(
    repository: GitHubRepository, failure: CiCheck, room: int, redact: Redactor
) -> str:
    lines = [f"Check: {failure.name}" + f" ({failure.detail})" * bool(failure.detail)]

    closing: list[str] = []

    def left() -> int:
        return room - sum(len(line) + 1 for line in (*lines, *closing))

    if failure.check_run is None:
        return "\n".join([*lines, failure.url]).rstrip()
    try:
        repository = where_it_ran(repository, failure)
        notes = await annotations(repository, failure.check_run)
        notes.sort(key=lambda note: note.annotation_level != "failure")
        said = [f"{n.path}:{n.start_line}: {n.annotation_level}: {n.message}" for n in notes]
        if said:
            closing += ["Annotations:", _fit(said, room // 5, redact)]
        if failure.run or failure.name.startswith(f"{ACTIONS} / "):
            path = f"{repository.path}/actions/jobs/{failure.check_run}"
            steps = await _failed_steps(repository, path)
            if steps:
                names = listed([step.name for step in steps])
                lines.insert(1, clip(redact(f"Step: {names}"), room // 10))
            read_log = partial(
                _log, repository, f"{path}/logs", steps, failure.base, left(), redact
            )
            lines.append(await retry(read_log, RETRY_SECONDS))
        else:
            path = f"{repository.path}/check-runs/{failure.check_run}"
            output = (await repository.client.get(path, GitHubCheckRun)).output
            texts = [text for text in (output.title, output.summary, output.text) if text]
            lines.append(_fit(texts, left(), redact))
    except GitHubError as error:
        lines.append(f"[The rest could not be had: {error}]")
    return "\n".join([*lines, *closing])


async def _failed_steps(repository: GitHubRepository, path: str) -> list[JobStep]:
    with suppress(RequestRefused):  # The log matters more, and may still be had.
        job = await repository.client.get(path, WorkflowJob)
        return [step for step in job.steps or () if step.conclusion == "failure"]
    return []


async def _log(
    repository: GitHubRepository,
    path: str,
    failed: Sequence[JobStep],
    base: str,
    room: int,
    redact: Redactor,
) -> str:
    with tempfile.TemporaryFile() as file:
        try:
            async with repository.client.download(path) as pieces:
                async for piece in pieces:
                    file.write(piece.encode())
                    if file.tell() > MAX_LOG_BYTES:
                        break
        except RequestRefused as refusal:
            if refusal.status == 404:
                raise Unavailable("GitHub has no log of this job yet.") from refusal
            raise
        lead = ""
        if base and (commit := await trio.to_thread.run_sync(merged_base, file)):
            lead = f"Tested: the merge of this commit into {base}, at {commit}\n"
        room -= len(lead)
        return lead + await trio.to_thread.run_sync(log_excerpt, file, failed, room, redact)


def log_excerpt(file: IO[bytes], failed: Sequence[JobStep], room: int, redact: Redactor) -> str:
    """The steps that failed. What a short one does not need of the room goes to the others."""
    steps = failed_steps(file, failed)
    parts: dict[int, str] = {}
    for step in sorted(steps, key=lambda step: step.end - step.output):
        share = room // (len(steps) - len(parts)) - 1
        parts[step.start] = _step_excerpt(file, step, share, redact)
        room -= len(parts[step.start]) + 1
    return "\n".join(parts[step.start] for step in steps)


def _step_excerpt(file: IO[bytes], step: LoggedStep, room: int, redact: Redactor) -> str:
    """Its command, then each failure's name and message, then its output."""
    lead = ""
    if command := command_of(file, step):
        lead += f"Command: {clip(redact(command), room // 5)}\n"
    if failures := failure_list(output_of(file, step), room // 2):
        lead += f"Failures:\n{clip(redact(failures), room // 2)}\n"
    lead += "Log:\n"
    return lead + _fit(output_of(file, step), max(room - len(lead), 0), redact).strip("\n")


def _fit(lines: Iterable[str], room: int, redact: Redactor) -> str:
    """A mask can be longer than what it hides, so the cut is made again."""
    return excerpt([redact(excerpt(lines, room))], room)
