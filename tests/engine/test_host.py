import pytest
import trio

from tests.engine.toys import (
    Added,
    Removed,
    errands,
    evolve,
    host_on,
    owner,
    submit,
    taking,
    work_through,
)
from treadle.engine.actor import Actor, Timer
from treadle.engine.host import Host, Replaced
from treadle.engine.log.store import Append, MemoryLog
from treadle.engine.owner import HostId
from treadle.engine.replica import UnreadableStream
from treadle.errors import Refusal

A, B = "list/a", "list/b"


@pytest.fixture
def log():
    log = MemoryLog()
    submit(log, A, Added("wash"))
    submit(log, B, Added("cook"))
    return log


def heartbeats(log):
    return [record.time for record in log.scan(prefixes=["host/"])]


async def test_a_message_id_counts_once_whichever_host_hears_it(log, autojump_clock):
    first, second = host_on(log, 1), host_on(log, 2)
    for host in (first, first, second):
        await host.tell(A, Added("iron"), "one id")
    assert errands(log, A) == ("wash", "iron")


async def test_a_message_is_decided_on_what_other_processes_have_appended(
    log, autojump_clock, nursery
):
    host = host_on(log)
    nursery.start_soon(work_through, host, A, taking(100))
    await trio.sleep(1)
    submit(log, A, Added("iron"))
    await host.tell(A, Removed("iron"), "drop")
    assert errands(log, A) == ("wash",)


async def test_an_older_epochs_result_is_refused(log, autojump_clock):
    old, new = host_on(log, 1), host_on(log, 2)

    async def take_over():
        await trio.sleep(1)
        await work_through(new, A, taking(100), replacing=old.identity)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(take_over)
        with pytest.RaisesGroup(Replaced):
            await work_through(old, A, taking(5))
        assert (errands(log, A), owner(log, A)) == (("wash",), new.identity)
    assert log.last(A).time == 101


async def test_a_replaced_host_begins_no_effect(log, autojump_clock):
    old, begun = host_on(log, 1), []

    async def perform(effect, report):
        begun.append(effect.key)
        await work_through(host_on(log, 2), A, taking(0), replacing=old.identity)
        submit(log, A, Added("iron"))
        old.refresh()
        await trio.sleep_forever()

    with pytest.RaisesGroup(Replaced):
        await work_through(old, A, perform)
    assert begun == ["wash"]


@pytest.mark.parametrize("pids", [(1, 2), (1, 1)])
async def test_of_two_claims_on_one_actor_only_one_succeeds(log, autojump_clock, pids):
    hosts = {pid: host_on(log, pid) for pid in pids}
    refusals = []

    async def claim(host):
        try:
            await work_through(host, A, taking(1))
        except Refusal as refusal:
            refusals.append(refusal)

    async with trio.open_nursery() as nursery:
        for pid in pids:
            nursery.start_soon(claim, hosts[pid])
    assert (len(refusals), errands(log, A), owner(log, A)) == (1, (), None)


@pytest.mark.parametrize("actors", [1, 50])
async def test_a_host_beats_once_in_ten_seconds_while_it_has_work(
    log, autojump_clock, nursery, actors
):
    host = host_on(log)
    nursery.start_soon(host.beat)
    for number in range(actors):
        submit(log, f"list/{number}", Added("wash"))
        nursery.start_soon(work_through, host, f"list/{number}", taking(35))
    await trio.sleep(300)
    assert heartbeats(log) == [10, 20, 30]


async def test_an_owner_with_nothing_to_do_writes_nothing(log, autojump_clock, nursery):
    host = host_on(log)
    nursery.start_soon(host.beat)
    with trio.move_on_after(300):
        await host.own("list/empty", taking(1), replacing=None, until=lambda _: False)
    assert (owner(log, "list/empty"), heartbeats(log)) == (host.identity, [])


async def test_a_command_whose_sender_never_woke_the_host_is_found_at_the_next_beat(
    log, autojump_clock, nursery
):
    host = host_on(log)
    nursery.start_soon(host.beat)

    async def perform(effect, report):
        submit(log, A, Removed("wash"))
        await trio.sleep_forever()

    await work_through(host, A, perform)
    assert trio.current_time() == 10


async def test_a_failing_effect_is_told_to_its_actor_and_disturbs_no_other(log, autojump_clock):
    async def fail(effect, report):
        await trio.sleep(1)
        raise KeyError("soap")

    host = host_on(log)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(work_through, host, A, fail)
        nursery.start_soon(work_through, host, B, taking(5))
    assert b"KeyError('soap')" in log.last(A).data
    assert (errands(log, B), log.last(B).time) == ((), 5)


async def test_an_effect_asked_for_again_just_after_its_fault_starts_again(log, autojump_clock):
    attempts = []

    async def write(group):
        results = log.append(group)
        if "/fault/" in group[0].cause:
            submit(log, A, Added("wash"))
        return results

    async def fail_once(effect, report):
        attempts.append(effect.key)
        if len(attempts) == 1:
            raise OSError("no water")
        return Removed(effect.key)

    with trio.fail_after(60):
        await work_through(host_on(log, write=write), A, fail_once)
    assert attempts == ["wash", "wash"]


@pytest.mark.parametrize("damaged_at", [0, 2])
async def test_an_unreadable_stream_is_let_go_and_disturbs_no_other(
    log, autojump_clock, damaged_at
):
    host = host_on(log)

    async def damage():
        await trio.sleep(damaged_at)
        log.append([Append(A, 1, 0, "later", [("Unheard", b'{"type":"Unheard"}')])])
        host.refresh()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(work_through, host, B, taking(5))
        nursery.start_soon(damage)
        await trio.sleep(1)
        with pytest.RaisesGroup(UnreadableStream, allow_unwrapped=True):
            await work_through(host, A, taking(100))
    assert (owner(log, A), errands(log, B)) == (None, ())


async def test_an_effect_that_vanishes_is_over_before_its_successor_begins(log, autojump_clock):
    host, story = host_on(log), []

    async def perform(effect, report):
        story.append(f"{effect.key} begins")
        if effect.key == "iron":
            return Removed("iron")
        try:
            submit(log, A, Added("iron"), Removed("wash"))
            host.refresh()
            await trio.sleep_forever()
        finally:
            with trio.CancelScope(shield=True):
                await trio.sleep(3)
            story.append("wash is cancelled")

    await work_through(host, A, perform)
    assert story == ["wash begins", "wash is cancelled", "iron begins"]


@pytest.mark.parametrize(("wall_clock", "awake"), [(True, 10), (False, 3600)])
async def test_only_a_calendar_timer_counts_the_time_that_the_machine_slept(
    log, autojump_clock, nursery, wall_clock, awake
):
    slept = 0
    alarm = Actor(
        "list",
        Added | Removed,
        (),
        lambda _, elapsed, now: [Removed(elapsed.key)],
        evolve,
        lambda keys: [Timer(key, 3600, wall_clock) for key in keys],
    )

    async def write(group):
        return log.append(group)

    host = Host(
        HostId("1", 1), log, [alarm], clock=lambda: trio.current_time() + slept, write=write
    )
    nursery.start_soon(host.beat)
    nursery.start_soon(work_through, host, A, taking(0))
    await trio.sleep(1)
    slept = 8 * 3600
    await trio.sleep_until(awake - 1)
    assert errands(log, A) == ("wash",)
    await trio.sleep(2)
    assert errands(log, A) == ()
