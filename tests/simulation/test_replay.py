"""A replay gives the state that the host held, at every position of any history."""

import pytest

from tools.simulator.run import SCENARIOS, Run
from treadle.actors.track.actor import TRACK
from treadle.actors.track.events import TrackEnded
from treadle.adapters.replay.recording import Recording
from treadle.adapters.replay.records import verify, without_gaps
from treadle.engine.replica import Replica
from treadle.views.timeline import timeline_of


@pytest.mark.parametrize("seed", sorted(map(SCENARIOS.index, set(SCENARIOS))))
def test_a_replay_to_any_position_is_the_state_that_was_live_there(monkeypatch, seed):
    live, apply = {}, Replica.apply

    def watched(replica, records):
        for record in records:
            apply(replica, [record])
            live.setdefault(record.position, replica.state)

    with monkeypatch.context() as patch:
        patch.setattr(Replica, "apply", watched)
        log = Run(seed).log

    assert verify(without_gaps(log.scan()), {}).events == log.head()
    for stream in log.streams(TRACK.stream("")):
        recording = Recording.of(log, stream.partition("/")[2])
        for record in log.read(stream):
            assert recording.explanation(record.position).causes
            # None if its host died before folding it, and the next took it in with a page.
            held = live.get(record.position)
            assert held is None or recording.past(record.position).track == held
        ended = any(record.type == TrackEnded.__name__ for record in log.read(stream))
        ending = timeline_of(recording.name, recording.steps()).ending
        assert ending or not ended  # One that only stood by has no ending.
