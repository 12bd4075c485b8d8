import math
import os
import time
import tracemalloc

import pytest
import trio

from tests.engine.jobs.helpers import lose_keeper, python, until
from treadle.engine.jobs import spool
from treadle.engine.jobs.job import MAX_LINE_BYTES, START, Job, OutputLine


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


async def lines_of(follower):
    return [line async for batch in follower for line in batch]


async def test_output_is_split_on_newlines_only_and_can_be_followed_from_any_line(start):
    job = await start("cat", stdin=b"a\r\n\n\xe2\x80\xa8\x9d\nlast")
    lines = await lines_of(job.follow())
    assert lines == [(b"a\r", 3), (b"", 4), (b"\xe2\x80\xa8\x9d", 9), (b"last", 13)]
    for index, line in enumerate(lines):
        assert await lines_of(job.follow(line.end)) == lines[index + 1 :]


async def test_a_character_that_spans_two_reads_comes_whole(start):
    job = await start(r"printf '\360\237'; read line; printf '\230\200\n'", stdin=None)
    follower = job.follow()
    while follower.unterminated() != OutputLine(b"\xf0\x9f", 2):
        assert await anext(follower) == []
    job.send("go on", b"\n")
    assert await lines_of(follower) == [("😀".encode(), 5)]


async def test_following_ends_when_the_keeper_is_lost(start):
    job = await start("printf half; sleep 60")
    follower = job.follow()
    while not follower.unterminated().data:
        await anext(follower)
    await lose_keeper(job)
    assert await lines_of(follower) == [(b"half", 4)]


async def test_following_ends_at_the_exit_though_a_lingering_child_writes_on(start):
    job = await start("echo first; while :; do echo more; sleep 0.01; done &", linger=True)
    assert (await lines_of(job.follow()))[0].data == b"first"
    assert job.alive()


async def test_a_line_comes_whole_up_to_the_limit_and_in_pieces_beyond(start):
    sizes = [MAX_LINE_BYTES, MAX_LINE_BYTES + 1_000_000]
    job = await start(python(f"for size in {sizes}: print('x' * size)"), stdin=None)
    lines = await lines_of(job.follow())
    assert [len(line.data) for line in lines] == [MAX_LINE_BYTES, MAX_LINE_BYTES, 1_000_000]
    assert lines[-1].end == sum(sizes) + len(sizes)
    job.stdout.unlink()


async def test_much_output_is_followed_in_flat_memory(start):
    job = await start(python("for _ in range(10_000): print('x' * 9_999)"), stdin=None)
    count = 0
    tracemalloc.start()
    try:
        async for batch in job.follow():
            count += len(batch)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert count == 10_000
    assert peak < 5_000_000
    job.stdout.unlink()
