"""The guarantees, checked from outside: the log against itself and against the world."""

from collections import Counter

from tests.simulation.steps import WORDS
from tests.simulation.world import TOKENS, Answer, heard
from treadle.actors.inbox import Action, ItemKind
from treadle.actors.owner import OWNER
from treadle.actors.repair.actor import REPAIR
from treadle.actors.session.actor import SESSION
from treadle.actors.track import events as e
from treadle.actors.track.actor import TRACK
from treadle.actors.track.state import Paused
from treadle.actors.turns import Delivery, Ending
from treadle.errors import Refusal
from treadle.runtime.replica import Replica, decode


class Audit:
    """Follows one track."""

    def __init__(self, log, name, world):
        self.log, self.world = log, world
        self.stream, self.sessions = TRACK.stream(name), SESSION.stream(f"{name}/")
        self.children = (self.sessions, REPAIR.stream(f"{name}/"))
        self.position = 0
        self.owner = None
        self.causes = set()
        self.states = [TRACK.initial]
        self.halted = False
        self.questions = set()
        self.prompts = {}
        self.approvals = Counter()
        self.turns = []
        """The jobs of the turns since the last restart."""
        self.at_limit = self.unsent_at_limit = 0
        self.uncharged = set()
        self.counted = set()
        self.faulted = set()

    @property
    def track(self):
        return self.states[-1]

    def catch_up(self, writer):
        causes = set()
        for record in self.log.scan(self.position):
            self.position = record.position
            self.read(record)
            if record.stream == OWNER.stream(self.stream):
                self.owner = OWNER.evolve(self.owner, decode(OWNER, record))
            elif record.stream == self.stream or record.stream.startswith(self.children):
                causes.add((record.stream, record.cause))
                assert not causes & self.causes, f"{record.cause} counted twice"
                by_person = record.cause.startswith("command/")
                assert by_person or writer == self.owner, f"{writer} wrote for {self.owner}"
                key, fault, _ = record.cause.partition("/fault/")
                if fault:
                    self.faulted.add(key)
                if record.stream == self.stream:
                    event = decode(TRACK, record)
                    if isinstance(event, e.WaitEnded):
                        self.judge_wait(event, record)
                    self.judge(event, key if fault else None)
                    self.states.append(TRACK.evolve(self.track, event))
        self.causes |= causes

    def read(self, record):
        """For an audit that has more to check. `track` is as it was before the record."""

    def judge(self, event, fault):
        track = self.track
        match event:
            case e.HaltRequested():
                self.halted = True
            case e.TrackResumed():
                self.halted = False
            case e.TrackRestarted() | e.ErrandBegan():
                self.halted, self.turns, self.at_limit, self.unsent_at_limit = False, [], 0, 0
            case e.TurnStarted(serial, number, prompt):
                assert not self.halted, "a turn began after a pause or a stop"
                assert not self.questions, "a turn began with a question unanswered"
                assert prompt.kind == "person" or not track.spoken_to, "a person was passed over"
                assert prompt.kind == "person" or WORDS not in prompt.text, "words were repeated"
                self.turns.append(f"turn-{serial}")
                self.prompts[f"turn-{serial}"] = prompt.id
                assert number == len(self.turns) - self.unsent_at_limit
                assert len(self.turns) - self.at_limit <= track.settings.max_turns
                assert track.spent.seconds < track.settings.max_time
                assert track.spent.tokens < (track.settings.max_tokens or float("inf"))
            case e.IterationStarted(iteration):
                assert iteration == track.iteration + 1 <= track.settings.max_iterations
            case e.TurnCounted():
                self.judge_turn(self.turns[-1], event)
            case e.PersonAsked(item) if item.kind is not ItemKind.FAULT:
                self.questions.add(item.id)
            case e.ItemSettled(item, action):
                self.questions.discard(item)
                if (
                    action is Action.APPROVE
                    and track.question
                    and track.question.kind is ItemKind.DELIVERY
                ):
                    self.approvals[track.question.subject] += 1
            case e.ClaimAccepted(claim="COMPLETE", unverified=""):
                names = {check.name for check in track.settings.checks if check.role != "recovery"}
                assert {result.name for result in track.latest if result.passed} == names
                assert all(result.passed for result in track.phase.results)
                assert not track.plan or "0" not in track.standing.ticks
            case e.WorkKept(ref):
                assert ref in self.world.refs
            case e.OutcomeDecided() | e.TrackEnded() if fault:
                self.end_by_hand(fault)

    def judge_turn(self, key, counted):
        assert key not in self.counted, f"{key} counted twice"
        self.counted.add(key)
        if key in self.faulted:
            return
        job = self.world.jobs[key]
        if counted.ending is Ending.LIMITED:
            self.at_limit += 1
            self.unsent_at_limit += counted.delivery is not Delivery.DELIVERED
            assert counted.seconds == 0
        if counted.ending is Ending.LIMITED or (job.script and job.script.asks):
            self.uncharged.add(key)
        assert (
            counted.seconds <= job.seconds
            if key in self.uncharged
            else counted.seconds == job.seconds
        )
        assert counted.tokens == TOKENS or not job.finished
        assert counted.ending is (job.script.ending if job.finished else Ending.INTERRUPTED)
        if counted.delivery is Delivery.UNKNOWN:
            assert job.script.traceless, "a host's death made delivery unknown"

    def judge_wait(self, ended, record):
        """Whatever hosts came and went, a timer never fires early or charges for being late."""
        wait = self.track.phase
        if record.cause == f"wait-{self.track.serial}":
            assert record.time >= wait.until, f"{wait} ended at {record.time}"
        assert ended.seconds <= (0 if wait.reason == "usage_limit" else wait.until - wait.since)

    def end_by_hand(self, fault):
        """A stop gives up on what the very effect that fails was to end, and says so."""
        self.world.swapped = False
        keys = self.prompts if fault.startswith("session/") else [fault]
        for key in keys:
            self.world.kill(key)

    def acknowledged(self, command, cause, since):
        """A command is on the record, unless at some instant while it ran it asked nothing new."""
        idle = any(changes_nothing(state, command) for state in self.states[since:])
        assert self.log.answered(self.stream, cause) or idle, f"{command} was lost"

    @property
    def at_rest(self):
        track = self.track
        stands = track.conclusion or track.needs_person or isinstance(track.phase, Paused)
        asking = track.question and track.question.kind is ItemKind.PERMISSION
        cannot_close = track.fault and track.fault.subject.startswith(self.sessions)
        return bool(stands and (not self.world.up or cannot_close or asking))

    def conclude(self, live):
        assert Replica(self.log, TRACK, self.stream).state == live
        jobs = self.world.jobs
        hearings = Counter(self.prompts[key] for key, job in jobs.items() if heard(job))
        for prompt, times in hearings.items():
            assert times <= 1 + self.approvals[prompt], f"{prompt} was sent {times} times"
        turns = [jobs[key] for key in self.turns if key in jobs and key not in self.faulted]
        whole = [job for job in turns if job.finished and isinstance(job.script, Answer)]
        charged = [job for job in turns if job.effect and job.effect.key not in self.uncharged]
        assert TOKENS * len(whole) <= live.tokens <= TOKENS * len(self.turns)
        assert sum(job.seconds for job in charged) <= live.spent.seconds
        assert live.spent.turns == len(self.turns) - self.at_limit


def changes_nothing(state, command):
    try:
        return not TRACK.decide(state, command, 0)
    except Refusal:
        return False
