"""What an agent has said in one turn, as far as its output has been read."""

from hashlib import blake2b
from typing import NamedTuple

from treadle.actors.agent import Activity, Meter
from treadle.actors.session import RunTurn
from treadle.actors.turns import Permission, Reminder, TurnControls, TurnRequest
from treadle.adapters.agents import dialect as d
from treadle.app.effects.context import EffectContext
from treadle.engine.jobs.job import Exit, Job

ACTIVITY_CHARACTERS = 600
MAX_ACTIVITIES = 500  # For one turn. The rest are in its spool.
WHAT_CHARACTERS = 1_000  # As much of a command as a person will read before allowing it.
MAX_DENIED = 20  # Different calls, in one turn's result.
LINGER_SECONDS = 10  # Of silence after a claim, before a command is taken never to exit.

LEFT_OUT = Activity("warning", f"only the first {MAX_ACTIVITIES} steps of a turn are recorded")


def denial(label: str) -> Activity:
    return Activity("warning", f"denied: {label}")


class Permissions:
    """Answers a turn's requests for permission, by the policy and by what a person has said."""

    def __init__(
        self, context: EffectContext, request: TurnRequest, controls: TurnControls
    ) -> None:
        self.context, self.request = context, request
        self.answers = dict(controls.answers)
        self.asking: Permission | None = None
        """The oldest request that waits for a person. An answer starts the effect again."""
        self.denied: list[str] = []
        self.rejected: list[str] = []
        """What a person, and not the policy, has denied."""

    def by_policy(self, asks: d.Asks) -> bool | None:
        """Whether it may, or None if that is for a person to say."""
        agent = self.request.agent
        if any(f"{asks.what}:".startswith(f"{tool}:") for tool in agent.blocked_tools):
            return False
        if agent.permissions == "allow" or self.label(asks.what) in self.request.granted:
            return True
        return None if agent.permissions == "ask" else False

    def by_person(self, asks: d.Asks) -> bool | None:
        allowed = self.answers.get(asks.id)
        if allowed is None:
            self.asking = self.asking or Permission(asks.id, self.label(asks.what))
        elif not allowed:
            self.rejected.append(self.deny(asks.what))
        return allowed

    def deny(self, what: str) -> str:
        label = self.label(what)
        if label not in self.denied and len(self.denied) < MAX_DENIED:
            self.denied.append(label)
        return label

    def label(self, what: str) -> str:
        """Fit to store. A grant names it, so two calls must differ even where they are cut."""
        label = self.context.clean(what, WHAT_CHARACTERS)
        if len(what) <= WHAT_CHARACTERS:
            return label
        return f"{label} [{blake2b(what.encode(errors='replace'), digest_size=8).hexdigest()}]"


def answer(asks: d.Asks, *, allowed: bool) -> d.Send:
    """Both answers go by one name, so the keeper writes only the first."""
    return d.Send(asks.allow.name, (asks.allow if allowed else asks.deny).data)


class Batch(NamedTuple):
    messages: list[d.Send]
    """What the dialect would say in return."""
    idle: bool


class TurnOutput:
    def __init__(
        self, context: EffectContext, job: Job, dialect: d.Dialect, effect: RunTurn, offset: int
    ) -> None:
        self.request = effect.request
        self.context, self.job, self.dialect = context, job, dialect
        self.one_shot = dialect.stdin() is not None
        self.offset = offset
        self.identity: d.Identified | None = None
        self.receipt = d.Received(stored=True) if dialect.turn.underway else None
        self.activity: list[Activity] = []
        self.tokens = 0
        self.cost = 0.0
        self.tools = 0
        self.permissions = Permissions(context, effect.request, effect.controls)
        self.reminded = effect.reminded
        self.meter: Meter | None = None
        self.outcome: d.Replied | d.Failed | None = None
        self.exit: Exit | None = None
        """Set only once all that the program wrote has been read, and held no outcome."""
        self._key = effect.key
        self._due: Reminder | None = None
        self._follower = job.follow(offset)

    def prompt_sent(self) -> bool:
        if self.dialect.turn.underway:
            return True
        return self.job.started() if self.one_shot else self.job.sent(f"{self._key}-{d.PROMPT}")

    def prompt_stored(self) -> bool:
        return self.job.started() if self.one_shot else self.receipt == d.Received(stored=True)

    async def next_batch(self) -> Batch | None:
        """Take in more output, or wait a moment for it. None once the turn or output is over."""
        if self.outcome:
            return None
        lines = await anext(self._follower, None)
        if lines is None:
            self.exit = self.job.exit()
            return None
        messages = []
        for line in lines:
            for signal in self.dialect.hear(line.data):
                messages += self._respond(signal)
            self.offset = line.end
            if self.outcome:
                break
        return Batch(messages, idle=not lines)

    async def read_rest(self) -> None:
        """Read the rest, once the job has ended."""
        if self.exit:
            return
        # An agent can write on after its keeper is lost, which is where a follower stops.
        self._follower = self.job.follow(self.offset)
        while await self.next_batch():
            pass

    def take_as_finished(self) -> None:
        """Count a reply that the program has printed, though it has not exited."""
        self.outcome = self.outcome or self.dialect.lingering(self._follower.unterminated().data)

    def remind(self) -> list[d.Send]:
        """The reminder that is due. Sent to a turn that is over, it would begin another."""
        due, self._due = self._due, None
        if due is None:
            return []
        name = f"reminder-{due.percent}"
        data = b"".join(message.data for message in self.dialect.steer(name, due.text))
        if not data:
            return []
        self.reminded = due.percent
        return [d.Send(name, data)]

    def note_rejections(self) -> None:
        """Last of all, since the steps after such a request may be on the record already."""
        for label in self.permissions.rejected:
            self._note(denial(label))

    def _respond(self, signal: d.Signal) -> list[d.Send]:
        match signal:
            case d.Send():
                return [signal]
            case d.Asks():
                return self._answer(signal)
            case d.Denied(what):
                self._note(denial(self.permissions.deny(what)))
            case d.Context(percent):
                due = [r for r in self.request.reminders if self.reminded < r.percent <= percent]
                self._due = min(due, key=lambda reminder: reminder.percent, default=None)
                if self._due and self.job.sent(f"{self._key}-reminder-{self._due.percent}"):
                    self.remind()  # The dialect must know what the one before it said.
            case _:
                self._note(signal)
        return []

    def _answer(self, asks: d.Asks) -> list[d.Send]:
        allowed = self.permissions.by_policy(asks)
        if allowed is None:
            allowed = self.permissions.by_person(asks)
        elif not allowed:
            self._respond(d.Denied(asks.what))
        return [] if allowed is None else [answer(asks, allowed=allowed)]

    def _note(self, signal: d.Signal) -> None:
        match signal:
            case Activity() if len(self.activity) == MAX_ACTIVITIES:
                self.activity.append(LEFT_OUT)
            case Activity(kind, text) if len(self.activity) < MAX_ACTIVITIES and text.strip():
                self.activity.append(Activity(kind, self.context.clean(text, ACTIVITY_CHARACTERS)))
            case Meter():
                self.meter = signal
            case d.Identified():
                self.identity = signal
            case d.Received(stored) if stored or not self.receipt:
                self.receipt = signal
            case d.UsageReport(tokens, cost):
                self.tokens, self.cost = tokens, cost
            case d.Tools(running):
                self.tools = running
            case d.Replied() | d.Failed():
                self.outcome = signal
