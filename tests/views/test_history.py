import tracemalloc

from tests.actors.story import Story
from treadle.actors.track import events as e
from treadle.engine.log.store import Record
from treadle.views.history import history_before, history_of
from treadle.views.own_history import IterationRecord, RoundRecord, TurnRecord


def stamped(events):
    for position, event in enumerate(events, start=1):
        yield Record(position, "track/totals", position, position, "", "", b"", ""), event


def rejected_then_accepted():
    story = Story(["pytest"], {"pytest": "1 failed"})
    story.claim("COMPLETE")
    story.failing.clear()
    story.claim("NEXT")
    story.claim("COMPLETE")
    return story.events


def test_each_round_has_its_turn_its_checks_and_its_verdict():
    rounds = history_of(stamped(rejected_then_accepted()), RoundRecord).all(RoundRecord)
    assert [
        (one.turn, one.verdict and one.verdict.decision, [c.result.passed for c in one.checks])
        for one in rounds
    ] == [
        (0, None, [False]),
        (1, "rejected", [False]),
        (2, "accepted", [True]),
        (3, "accepted", [True]),
    ]


def test_each_turn_has_its_claim():
    turns = history_of(stamped(rejected_then_accepted()), TurnRecord).all(TurnRecord)
    assert [(one.number, one.claim) for one in turns] == [
        (1, "COMPLETE"),
        (2, "NEXT"),
        (3, "COMPLETE"),
    ]


def test_an_iteration_starts_from_the_tree_that_the_one_before_had_accepted():
    history = history_of(stamped(rejected_then_accepted()), IterationRecord)
    first, second = history.all(IterationRecord)
    assert first.old_tree != first.new_tree == first.accepted.tree == second.old_tree


def test_a_restart_begins_a_run_with_no_turns_or_verdicts():
    history = history_of(stamped([*rejected_then_accepted(), e.TrackRestarted()]))
    assert (history.run.number, history.iteration.number, history.iteration.turn) == (2, 0, 0)
    assert (history.run.counted_turn, history.run.round) == (None, None)


def test_a_history_can_start_at_a_turn_and_reads_back_no_further_than_its_iteration():
    story = Story()
    story.claim("NEXT")
    story.claim("NEXT")
    second = [at for at, one in enumerate(story.events) if isinstance(one, e.TurnStarted)][1]
    earlier = reversed(story.events[:second])
    history = history_before(story.events[second:], story.track, earlier)
    assert (history.run.number, history.iteration.number) == (1, 2)
    assert e.IterationStarted(1) in earlier


def test_memory_does_not_grow_with_the_number_of_events():
    events = [*rejected_then_accepted(), e.AttemptOpened(1, "red", ())]

    def peak(repeats):
        tracemalloc.start()
        try:
            history_of(stamped(event for _ in range(repeats) for event in events))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(500) < 1.5 * peak(50)
