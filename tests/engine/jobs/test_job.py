import math
import os
import time

import pytest
import trio

from tests.engine.jobs.helpers import lose_keeper, until
from treadle.engine.jobs import spool
from treadle.engine.jobs.job import START, Job


async def test_messages_arrive_whole_in_order_and_once_from_any_host(start):
    job = await start("head -3", stdin=None)
    messages = {"z/1": b"a" * 400_000 + b"\n", "y 2": b"b\n", "x\n3": b"c" * 100_000 + b"\n"}
    for name, data in messages.items():
        job.send(name, data)
        Job(job.folder).send("z/1", b"again\n")
    await job.wait()
    assert job.stdout.read_bytes() == b"".join(messages.values())
    assert all(map(job.sent, messages))


async def test_a_program_that_does_not_read_cannot_block_its_keeper(start):
    job = await start("sleep 60", stdin=None)
    job.send("first", b"x" * 400_000)
    job.send("second", b"y")
    await until(lambda: job.sent("first"))
    job.allow(START, 0)
    assert (await job.wait()).cause == "deadline"
    assert not job.sent("second")


async def test_a_program_may_close_its_input(start):
    job = await start("exec <&-; echo closed; sleep 60", stdin=None)
    await until(job.stdout.read_bytes)
    job.send("unheard", b"x")
    await until(lambda: job.sent("unheard"))
    await job.end()
    assert job.exit().cause == "ended"


async def test_sending_to_a_dead_job_does_nothing(start):
    job = await start("true", stdin=None)
    await job.gone()
    job.send("late", b"x")
    job.allow("late", 1)
    assert not job.sent("late")
    assert job.elapsed("late") == 0


async def test_a_new_allowance_replaces_the_deadline(start):
    job = await start("sleep 60", seconds=0.5)
    job.allow("turn", math.inf)
    await until(lambda: job.elapsed() > 0.7)
    assert job.exit() is None


async def test_repeating_an_allowance_does_not_extend_it(start):
    job = await start("sleep 60")
    with trio.fail_after(30):
        while job.alive():
            Job(job.folder).allow("turn", 0.3)
            await trio.sleep(0.02)
    assert job.exit().cause == "deadline"
    assert 0.3 <= job.elapsed("turn") <= job.elapsed(START)
    assert job.elapsed(START) == pytest.approx(job.exit().seconds)


async def test_time_after_the_last_output_can_be_left_out(start):
    job = await start("echo done; sleep 60")
    await until(job.stdout.read_bytes)
    by_then = job.elapsed()
    await until(lambda: job.elapsed() > by_then + 0.1)
    assert job.elapsed(until_last_output=True) <= by_then
    await lose_keeper(job)
    assert 0 <= job.elapsed() <= by_then


@pytest.mark.parametrize("uptime", [0, 1e9])
def test_after_a_reboot_time_is_counted_up_to_the_last_output(tmp_path, uptime):
    (tmp_path / spool.FACTS).write_bytes(spool.encode(["allowed", START, 600, uptime, 1000]))
    job = Job(tmp_path)
    job.stdout.touch()
    os.utime(job.stdout, (1042, 1042))
    assert job.elapsed() == 42


@pytest.mark.parametrize("kept", [slice(0), slice(-1), slice(-12)])
async def test_a_torn_record_reads_as_a_lost_keeper(start, kept):
    job = await start("true")
    await job.gone()
    facts = job.folder / spool.FACTS
    facts.write_bytes(facts.read_bytes()[kept] + b"\0" * 8)
    adopted = Job(job.folder)
    await adopted.end()
    assert await adopted.wait() is None
    assert adopted.started()


async def test_output_on_stderr_ends_a_silence(start):
    job = await start("read line; echo noise >&2; sleep 60", stdin=None)
    await until(lambda: job.quiet_for() > 0.05)
    spoken = time.monotonic()
    job.send("speak", b"\n")
    await until(job.stderr.read_bytes)
    assert job.quiet_for() <= time.monotonic() - spoken
