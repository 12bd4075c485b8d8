"""Plausible bugs, to show that the simulator can fail. Each is planted in memory alone.

A bug wraps one named function: an actor's `decide`, `evolve` or `pending`, or a method of the
runtime. It is given the sound function first, then that function's own arguments.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from unittest.mock import patch

import trio
from msgspec.structs import replace

from tools.simulator.run import Run
from tools.simulator.scenarios.fleet import Fleet
from tools.simulator.scenarios.parallel import Parallel
from tools.simulator.scenarios.promotion import Promotion
from tools.simulator.scenarios.repair import Repair
from tools.simulator.scenarios.tracks import Tracks
from tools.simulator.scenarios.watch import Watch
from treadle.actors import promotion
from treadle.actors.promotion import PROMOTION, CleanUpPromotion, Landed, Overtaken, Swept
from treadle.actors.rounds import Round
from treadle.actors.session import SESSION, TurnFinished
from treadle.actors.track import parallel
from treadle.actors.track.actor import TRACK
from treadle.actors.track.events import RepairEnabled, WaitEnded
from treadle.actors.turns import PromptDelivery
from treadle.actors.watch.actor import WATCH
from treadle.actors.watch.messages import Progressed, WasRead
from treadle.app.effects.performer import Performer
from treadle.app.effects.repairs import Repairer
from treadle.app.effects.turns.stopwatch import Stopwatch
from treadle.app.fleets import hosted as fleets
from treadle.app.hosting.scheduler import Scheduler
from treadle.app.tracks import command_id
from treadle.engine.actor import Actor, Timer
from treadle.engine.host import Host
from treadle.engine.log.store import MemoryLog

MAX_SEEDS = 600  # A bug that lasts longer would slip through a search of a few minutes too often.


@dataclass(frozen=True)
class Bug:
    scenario: type
    """The hunt skips the seeds of the others."""
    owner: object
    """The actor, class or module that has the function."""
    name: str
    wrapper: Callable

    def planted(self):
        sound = getattr(self.owner, self.name)

        def faulty(*arguments, **options):
            return self.wrapper(sound, *arguments, **options)

        if isinstance(self.owner, Actor):  # It is frozen.
            return patch.dict(vars(self.owner), {self.name: faulty})
        return patch.object(self.owner, self.name, faulty)


BUGS = {}


def bug(*where):
    def register(wrapper):
        BUGS[wrapper.__name__.replace("_", "-")] = Bug(*where, wrapper)
        return wrapper

    return register


@bug(Watch, MemoryLog, "answered")
def no_deduplication(answered, log, stream, cause):
    return False


@bug(Tracks, MemoryLog, "append")
def no_epoch_check(append, log, appends):
    return append(log, [one._replace(fence=None) for one in appends])


@bug(Tracks, Host, "require_owner")
def replaced_host_acts(require_owner, host, fence):
    pass


@bug(Watch, Host, "tell")
def counter_in_memory(tell, host, stream, message, cause, fence=None):
    if isinstance(message, Progressed):
        cause = f"{message.key}/{next(vars(host).setdefault('reports', count()))}"
    return tell(host, stream, message, cause, fence)


@bug(Tracks, TRACK, "decide")
def downtime_charged(decide, track, message, now):
    timers = (one for one in TRACK.pending(track) if isinstance(one, Timer))
    late = max([0, *(now - timer.at for timer in timers if not timer.wall_clock)])
    return [
        replace(one, seconds=one.seconds + late) if isinstance(one, WaitEnded) else one
        for one in decide(track, message, now)
    ]


@bug(Tracks, TRACK, "pending")
def suspension_unnoticed(pending, track):
    return [
        replace(one, wall_clock=False) if isinstance(one, Timer) else one for one in pending(track)
    ]


@bug(Tracks, SESSION, "decide")
def doubtful_prompt_resent(decide, session, message, now):
    return [
        replace(one, result=replace(one.result, delivery=PromptDelivery.UNSENT))
        if isinstance(one, TurnFinished) and one.result.delivery is PromptDelivery.UNKNOWN
        else one
        for one in decide(session, message, now)
    ]


@bug(Tracks, Stopwatch, "_length")
def permission_wait_charged(length, stopwatch, stretch, until_last_output=False):
    return stopwatch._job.elapsed(stretch, until_last_output=until_last_output)


@bug(Tracks, Round, "tree_changed")
def verified_on_another_tree(tree_changed, checks, tree):
    return False


@bug(Tracks, Performer, "restore_tests")
def old_tests_left_in_place(restore_tests, performer, effect):
    return restore_tests(performer, replace(effect, fresh_checkout=True))


@bug(Repair, TRACK, "evolve")
def one_attempt_too_many(evolve, track, event):
    if isinstance(event, RepairEnabled):
        event = replace(event, policy=replace(event.policy, attempts=event.policy.attempts + 1))
    return evolve(track, event)


@bug(Repair, Repairer, "cancelled")
def push_after_cancel(cancelled, repairer):
    return False


@bug(Fleet, Scheduler, "_retry")
async def orphan_never_adopted(retry, scheduler):
    await trio.sleep_forever()


@bug(Fleet, fleets, "wins")
def any_ending_wins(wins, rival):
    return TRACK.finished(rival)


@bug(Watch, Host, "tell")
def command_without_key(tell, host, stream, message, cause, fence=None):
    is_the_watchs = cause.startswith("command/") and cause.count("/") > 1
    return tell(host, stream, message, command_id() if is_the_watchs else cause, fence)


@bug(Watch, WATCH, "decide")
def stranger_trusted(decide, watch, message, now):
    if isinstance(message, WasRead):
        text = replace(message.text, author_writes=message.text.labeller_writes)
        message = replace(message, text=text)
    return decide(watch, message, now)


@bug(Promotion, PROMOTION, "decide")
def edited_merge_landed(decide, queue, message, now):
    if isinstance(message, Swept):
        message = replace(message, changed=())
    return decide(queue, message, now)


@bug(Promotion, PROMOTION, "decide")
def moved_branch_ignored(decide, queue, message, now):
    if isinstance(message, Overtaken):
        message = Landed(message.key)
    return decide(queue, message, now)


@bug(Promotion, PROMOTION, "pending")
def rivals_left_running(pending, queue):
    return [
        CleanUpPromotion(one.key, ()) if isinstance(one, CleanUpPromotion) else one
        for one in pending(queue)
    ]


@bug(Parallel, promotion, "record")
def overtaken_item_taken_as_landed(record, queue, entry, result):
    return record(queue, entry, Landed(result.key) if isinstance(result, Overtaken) else result)


@bug(Parallel, promotion, "judge_item")
def failing_merge_landed(judge_item, queue, entry, swept):
    return promotion.MergeSwept(entry.track)


@bug(Parallel, promotion, "with_merge")
def own_results_taken_for_the_merges(with_merge, entry, merge):
    return with_merge(replace(entry, work=merge.tree), merge)


@bug(Parallel, promotion, "merge_step")
def merges_share_a_checkout(merge_step, entry, onto):
    return merge_step(replace(entry, lane=0), onto)


@bug(Parallel, parallel, "ready_items")
def started_before_its_needs(ready_items, remaining):
    return ready_items([replace(item, needs=()) for item in remaining])


@bug(Parallel, parallel, "turns_to_give")
def turns_in_flight_not_counted(turns_to_give, track):
    return track.settings.max_turns - track.spent_against_limits.turns


def hunt(bug, first=0):
    """The first run that fails with the bug and passes without it."""
    with bug.planted():
        runs = (Run(seed, bug.scenario) for seed in range(first, first + MAX_SEEDS))
        failed = next((run for run in runs if run.failure), None)
    if failed and (failure := Run(failed.seed, bug.scenario).failure):
        raise failure
    return failed
