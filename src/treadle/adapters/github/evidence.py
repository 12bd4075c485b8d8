"""What an agent is shown of a failure: the job, the step, the annotations and part of the log."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

import trio

from treadle.actors.ci import CiCheck
from treadle.adapters.github import GitHubError, RequestRefused, Unavailable
from treadle.adapters.github.checks import (
    ACTIONS,
    GitHubCheckRun,
    WorkflowJob,
    annotations,
    where_it_ran,
)
from treadle.adapters.github.client import RETRY_SECONDS
from treadle.adapters.github.repositories import GitHubRepository
from treadle.engine.failures import retry
from treadle.text.excerpts import TIMESTAMP, blocks_of, clip, excerpt, listed
from treadle.text.redaction import Redactor

MAX_EVIDENCE = 16_000  # Characters in all, which leaves room in a prompt of 20,000.
MAX_SHOWN = 3  # Failures that share the room. With more, none would have enough for its cause.
MAX_OTHERS = 1_000  # Characters for naming the rest.
MAX_LOG_CHARACTERS = 1 << 30  # A log waits on disk while it is read.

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

    def left() -> int:
        return room - sum(len(line) + 1 for line in lines)

    if failure.check_run is None:
        return "\n".join([*lines, failure.url]).rstrip()
    try:
        repository = where_it_ran(repository, failure)
        notes = await annotations(repository, failure.check_run)
        notes.sort(key=lambda note: note.annotation_level != "failure")
        said = [f"{n.path}:{n.start_line}: {n.annotation_level}: {n.message}" for n in notes]
        if said:
            lines += ["Annotations:", _fit(said, room // 5, redact)]
        if failure.run or failure.name.startswith(f"{ACTIONS} / "):
            path = f"{repository.path}/actions/jobs/{failure.check_run}"
            steps = await _failed_steps(repository, path)
            lines[1:1] = [clip(redact(f"Step: {listed(steps)}"), room // 10)] if steps else []
            lines.append("Log:")
            read_log = partial(_log, repository, f"{path}/logs", left(), redact)
            lines.append(await retry(read_log, RETRY_SECONDS))
        else:
            path = f"{repository.path}/check-runs/{failure.check_run}"
            output = (await repository.client.get(path, GitHubCheckRun)).output
            texts = [text for text in (output.title, output.summary, output.text) if text]
            lines.append(_fit(texts, left(), redact))
    except GitHubError as error:
        lines.append(f"[The rest could not be had: {error}]")
    return "\n".join(lines)


async def _failed_steps(repository: GitHubRepository, path: str) -> list[str]:
    with suppress(RequestRefused):  # The log matters more, and may still be had.
        job = await repository.client.get(path, WorkflowJob)
        return [step.name for step in job.steps or () if step.conclusion == "failure"]
    return []


async def _log(repository: GitHubRepository, path: str, room: int, redact: Redactor) -> str:
    try:
        return await _read_log(repository, path, room, redact)
    except RequestRefused as refusal:
        if refusal.status == 404:
            raise Unavailable("GitHub has no log of this job yet.") from refusal
        raise


async def _read_log(repository: GitHubRepository, path: str, room: int, redact: Redactor) -> str:
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n") as file:
        size = 0
        async with repository.client.download(path) as pieces:
            async for piece in pieces:
                if (size := size + file.write(piece)) > MAX_LOG_CHARACTERS:
                    break
        file.seek(0)
        blocks = (TIMESTAMP.sub("", block) for block in blocks_of(file))
        return await trio.to_thread.run_sync(_fit, blocks, room, redact)


def _fit(lines: Iterable[str], room: int, redact: Redactor) -> str:
    """A mask can be longer than what it hides, so the cut is made again."""
    return excerpt([redact(excerpt(lines, room))], room)
