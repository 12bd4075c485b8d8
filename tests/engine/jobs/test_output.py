import os
import time

import pytest
import trio

from tests.engine.jobs.helpers import until
from treadle.engine.jobs import output
from treadle.engine.jobs.output import PART_BYTES, PART_LINES, JobOutput, Recorder, Retention


def on_disk(job):
    return sum(path.stat().st_size for path in job.folder.glob("std*"))


async def lines_of(job, offset=0):
    return [line async for batch in job.follow(offset) for line in batch]


async def test_endless_output_is_bounded_with_nobody_reading(start, launcher):
    job = await start(f"echo first; yes {'x' * 999} >&2 & yes {'y' * 999}")
    launcher.close()
    await until(lambda: all(JobOutput(f).size() > 5 * PART_BYTES for f in (job.stdout, job.stderr)))
    await job.end()
    assert on_disk(job) <= 2 * 3 * PART_BYTES
    assert job.stdout.read_bytes().startswith(b"first\nyyy")


async def test_a_reader_gets_both_ends_in_whole_lines_and_the_status_is_true(start):
    last = 6 * PART_LINES
    job = await start(f"seq {last}; exit 3")
    assert (await job.wait()).status == 3
    lines = await lines_of(job)
    numbers = [int(line.data) for line in lines]
    assert (numbers[0], numbers[-1]) == (1, last)
    assert 2 * PART_LINES <= len(numbers) < 3.3 * PART_LINES
    assert numbers == sorted(numbers)
    assert [line.data for line in await lines_of(job, lines[-2].end)] == [b"%d" % last]
    before, after = "\n".join(JobOutput(job.stdout).blocks()).split(" bytes not kept ...]\n")
    assert before.startswith("1\n2\n") and after.endswith(f"\n{last}")
    assert JobOutput(job.stdout).size() == lines[-1].end


async def test_nothing_is_lost_between_parts(start):
    job = await start(f"seq {2 * PART_LINES}")
    await job.wait()
    assert "\n".join(JobOutput(job.stdout).blocks()).split() == [
        str(number + 1) for number in range(2 * PART_LINES)
    ]


async def test_a_flood_does_not_put_off_the_deadline(start):
    job = await start("yes", seconds=0.3)
    with trio.fail_after(20):
        assert (await job.wait()).cause == "deadline"


async def test_opening_stdout_by_name_erases_nothing(start):
    job = await start("echo one; echo two >/dev/stdout")
    await job.wait()
    assert job.stdout.read_text() == "one\ntwo\n"


async def test_the_oldest_finished_output_goes_when_the_spool_is_full(start):
    async def finished():
        job = await start("head -c 600 /dev/zero; head -c 400 /dev/zero >&2")
        await job.gone()
        return job

    running = await start("head -c 5000 /dev/zero; exec sleep 60")
    jobs = [await finished(), await finished()]  # An earlier host's.
    retention = Retention(running.folder.parent, limit=2_500)
    for _ in range(3):
        jobs.append(await finished())
        retention.make_room_for(jobs[-1].folder)
    assert [on_disk(job) for job in jobs] == [0, 0, 1000, 1000, 1000]
    assert jobs[0].exit().status == 0 and await lines_of(jobs[0]) == []
    await until(lambda: on_disk(running) == 5000)


def test_only_the_ends_of_one_huge_file_are_read(tmp_path):
    with (path := tmp_path / "stdout").open("wb") as file:
        file.write(b"first\n")
        file.seek(200 << 30)
        file.write(b"\nlast\n")
    began = time.monotonic()
    text = "\n".join(JobOutput(path).blocks())
    assert text.startswith("first\n") and text.endswith("\nlast")
    assert time.monotonic() - began < 20


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
def test_what_a_full_disk_refuses_is_written_once_there_is_room(tmp_path):
    file, path = os.open("/dev/full", os.O_WRONLY), tmp_path / "stdout"
    recorder = Recorder(file, path, output.PART_BYTES)
    for word in (b"one ", b"two"):
        os.write(recorder.inlet, word)
        recorder.copy()
    with path.open("wb") as room:
        os.dup2(room.fileno(), file)
    recorder.copy()
    recorder.close()
    assert path.read_bytes() == b"one two"


def test_a_tail_loses_only_the_word_that_it_cuts(tmp_path):
    (stdout := tmp_path / "stdout").write_bytes(b"." * 5_000 + b"\nUsage limit reached.\n")
    assert JobOutput(stdout).tail(100) == b"Usage limit reached.\n"
