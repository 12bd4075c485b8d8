import tracemalloc

import pytest

from tests.support.github import FakeJob
from treadle.adapters.github.checks import read_ci
from treadle.adapters.github.evidence import MAX_EVIDENCE, gather
from treadle.text.redaction import Redactor

STAMP = b"2026-04-16T14:45:41.3343668Z "
NOISE = STAMP + b"compiling one more of the many modules in this project\r\n"


def buried(cause, lines=3000):
    return b"\xef\xbb\xbf" + NOISE * lines + STAMP + cause.encode() + b"\r\n" + NOISE * lines


async def evidence(repository, environment=None):
    failures = (await read_ci(repository, "main")).failures
    return await gather(repository, failures, Redactor(environment or {}))


async def test_it_holds_job_step_annotations_and_cause_but_no_secret(github, repository):
    installation = "ghs_123_" + "eyJhbGciOi.eyJpc3MiOi." * 2
    log = buried(f"\x1b[31merror: no total for opensesame or {installation}")
    github.add_run(github.tip("main"), FakeJob("test", "failure", "make", log, ("Exit code 2",)))
    github.add_check(github.tip("main"), "coverage", "failure", summary="Fell to 3%")
    github.fail(404, on="/logs")

    text = await evidence(repository, {"MY_TOKEN": "opensesame"})
    for part in ("Check: ci.yml / test\nStep: Run make", "failure: Exit code 2", "Fell to 3%"):
        assert part in text
    assert "\nerror: no total for [redacted] or [redacted]\n" in text
    assert [exchange.request.token for exchange in github.downloads] == [""]


async def test_many_failures_share_the_room_and_a_matrix_does_not_take_it_all(github, repository):
    jobs = [
        FakeJob(f"test ({n})", "failure", "", buried("error: a"), ("x " * 2000,)) for n in range(9)
    ]
    github.add_run(github.tip("main"), *jobs, FakeJob("types", "failure", log=buried("error: b")))
    text = await evidence(repository)
    assert len(text) <= MAX_EVIDENCE
    assert text.count("error: a") == 2 and "error: b" in text and "ci.yml / test (8)" in text


async def test_an_expired_log_is_said_to_be_missing(github, repository):
    github.add_run(github.tip("main"), FakeJob("test", "failure", "", b"", ("Exit code 2",)))
    github.fail(410, on="/logs")
    text = await evidence(repository)
    assert "Exit code 2" in text and "could not be had: GitHub answered 410" in text


@pytest.mark.heavy
@pytest.mark.long
async def test_a_log_of_100_mb_is_read_in_flat_memory(github, repository):
    log = buried("error: the cause", 50_000_000 // len(NOISE))
    github.add_run(github.tip("main"), FakeJob("test", "failure", log=log))
    tracemalloc.start()
    try:
        assert "error: the cause" in await evidence(repository)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()
