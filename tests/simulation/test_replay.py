"""A replay gives the state that the host held, at every position of any history."""

import trio
from hypothesis import given, settings
from hypothesis import strategies as st
from trio.testing import MockClock

from tests.simulation.steps import NAMES, STEPS
from tests.simulation.test_guarantees import SEARCH, mishaps, pauses, simulate, tracks
from treadle.actors.track.actor import TRACK
from treadle.replay.recording import Recording
from treadle.replay.verification import verify, without_gaps
from treadle.runtime.replica import Replica


@settings(SEARCH, max_examples=SEARCH.max_examples // 8)
@given(
    tracks=st.fixed_dictionaries(dict.fromkeys(NAMES, tracks)),
    mishaps=st.lists(mishaps, min_size=2, max_size=12),
    steps=st.lists(st.tuples(pauses, STEPS), min_size=8, max_size=20),
    task_order=st.random_module(),
)
def test_a_replay_to_any_position_is_the_state_that_was_live_there(
    monkeypatch, tracks, mishaps, steps, task_order
):
    live, apply = {}, Replica.apply

    def watched(replica, records):
        for record in records:
            apply(replica, [record])
            live.setdefault(record.position, replica.state)

    with monkeypatch.context() as patch:
        patch.setattr(Replica, "apply", watched)
        log = trio.run(simulate, tracks, mishaps, steps, clock=MockClock(autojump_threshold=0))

    assert verify(without_gaps(log.scan()), {}).events == log.head()
    for name in tracks:
        recording = Recording.of(log, name)
        for record in recording.records():
            if record.stream == TRACK.stream(name):
                # None if its host died before folding it, and the next took it in with a page.
                held = live.get(record.position)
                assert recording.explanation(record.position).causes
            assert held is None or recording.past(record.position).track == held
        assert recording.timeline().ending
