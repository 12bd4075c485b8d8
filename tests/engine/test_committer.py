import pytest
import trio
import trio.testing

from treadle.engine.committer import LANE_APPENDS, Committer
from treadle.engine.log.store import Append, LogError, MemoryLog, Rejected


class SlowDisk:
    def __init__(self, failing=None):
        self.log = MemoryLog()
        self.groups = []
        self.failing = failing

    async def write(self, group):
        self.groups.append(len(group))
        await trio.sleep(1)
        if len(self.groups) == self.failing:
            raise LogError("the disk is full")
        return self.log.append(group)


async def append_at_once(committer, streams):
    """The first stream's commit is under way when the rest arrive together."""
    results = []

    async def append(stream):
        try:
            results.append((stream, await committer.append(note(stream))))
        except LogError as error:
            results.append((stream, error))

    async with trio.open_nursery() as nursery:
        first, *rest = streams
        nursery.start_soon(append, first)
        await trio.testing.wait_all_tasks_blocked()
        for stream in rest:
            nursery.start_soon(append, stream)
    return results


def note(stream):
    return Append(stream, 0, 0, "cause", [("Noted", b"{}")])


async def test_what_arrives_during_one_commit_goes_into_the_next(autojump_clock):
    disk = SlowDisk()
    results = await append_at_once(Committer(disk.write), map(str, range(50)))
    assert disk.groups == [1, 49]
    assert all(records == list(disk.log.read(stream)) for stream, records in results)


async def test_a_second_lane_takes_what_a_full_group_leaves_without_waiting(autojump_clock):
    disk = SlowDisk()
    committer = Committer(disk.write, lanes=2)
    async with trio.open_nursery() as nursery:
        for number in range(2 * LANE_APPENDS + 5):
            nursery.start_soon(committer.append, note(str(number)))
    assert sorted(disk.groups) == [5, LANE_APPENDS, LANE_APPENDS]
    assert (trio.current_time(), disk.log.head()) == (2, sum(disk.groups))


async def test_tasks_that_are_ready_together_go_on_sharing_a_commit(autojump_clock):
    disk = SlowDisk()
    committer = Committer(disk.write)

    async def act(name):
        for number in range(10):
            await committer.append(note(f"{name}/{number}"))

    async with trio.open_nursery() as nursery:
        for name in "abcde":
            nursery.start_soon(act, name)
    assert disk.groups == [5] * 10


async def test_a_cancelled_task_still_learns_the_fate_of_its_append(autojump_clock):
    disk = SlowDisk()
    committer, results = Committer(disk.write), []

    async def append(stream):
        results.append(await committer.append(note(stream)))

    with trio.move_on_after(0.5):
        async with trio.open_nursery() as nursery:
            for stream in "abc":
                nursery.start_soon(append, stream)
    assert sorted(results) == [[record] for record in disk.log.scan()]
    assert len(results) == 3


async def test_a_conflict_rejects_only_its_own_append(autojump_clock):
    disk = SlowDisk()
    results = await append_at_once(Committer(disk.write), "abcdd")
    assert [stream for stream, result in results if result is Rejected.CONFLICT] == ["d"]
    assert disk.log.head() == 4


@pytest.mark.parametrize(("failing", "failures"), [(1, 1), (2, 4)])
async def test_a_failed_commit_fails_its_whole_group_and_no_other(
    autojump_clock, failing, failures
):
    disk = SlowDisk(failing)
    results = await append_at_once(Committer(disk.write), "abcde")
    assert sum(isinstance(result, LogError) for _, result in results) == failures
    assert disk.log.head() == 5 - failures
