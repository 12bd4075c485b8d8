import tracemalloc

from tests.engine.jobs.helpers import lose_keeper, python
from treadle.engine.jobs.lines import MAX_LINE_BYTES, OutputLine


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
