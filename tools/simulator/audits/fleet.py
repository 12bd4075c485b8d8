"""A fleet: every rival starts, only a true winner stops the others, and it does stop them."""

from treadle.actors import fleet as e
from treadle.actors.fleet import FLEET
from treadle.actors.track.values import Outcome


class FleetAudit:
    def __init__(self, machine):
        self.machine = machine
        self.fleet = FLEET.initial
        self.failed = False

    def __repr__(self):
        return repr(self.fleet)

    @property
    def rivals(self):
        return self.machine.audit.tracks

    def changed_hands(self):
        self.machine.happened["fleet changed hands"] += 1

    def read(self, record, event, state):
        match event:
            case e.RivalStarted(name):
                assert name not in self.fleet.started, f"{name} was started twice"
                assert self.rivals[name].track.name == name, f"{name} was never started"
            case e.RaceDecided(None):
                for name in self.fleet.started:
                    assert self.has_ended(name), f"the race was given up while {name} ran"
            case e.RaceDecided(winner):
                assert any(map(has_won, self.rivals[winner].states)), f"{winner} has not won"
                self.machine.happened["race won"] += 1
            case e.RivalsStopped():
                for name in self.fleet.started:
                    stopping = any(state.run.stopping for state in self.rivals[name].states)
                    assert stopping or self.has_ended(name), f"{name} was left running"
            case e.StepFailed():
                self.failed = True
        self.fleet = state

    def has_ended(self, name):
        return any(state.conclusion for state in self.rivals[name].states)

    def judge_halt(self, name, cause):
        if cause.startswith("command/won-by"):
            assert self.fleet.winner not in (None, name), f"{name} was stopped, and had not lost"

    @property
    def inactive(self):
        fleet = self.fleet
        if self.failed or len(fleet.started) < len(fleet.rivals):
            return self.failed
        if fleet.racing:
            tracks = [self.rivals[name].track for name in fleet.started]
            return not any(map(has_won, tracks)) and not all(track.conclusion for track in tracks)
        return fleet.stopped or not fleet.winner

    def conclude(self):
        assert self.failed or len(self.fleet.started) == len(self.fleet.rivals)


def has_won(track):
    end = track.conclusion
    done = end and end.outcome is Outcome.COMPLETE and track.work.tree != track.work.start_tree
    return done and (end.verified or not track.settings.checks)
