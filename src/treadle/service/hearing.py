"""What an agent has said in one turn, as far as its output has been read."""

from typing import NamedTuple

from treadle.actors.agent import Activity
from treadle.agents import dialect as d
from treadle.process.job import Exit, Job
from treadle.service.site import Site

ACTIVITY_CHARACTERS = 600
MAX_ACTIVITIES = 500  # For one turn. The rest are in its spool.
LINGER_SECONDS = 10  # Of silence after a claim, before a command is taken never to exit.

LEFT_OUT = Activity("warning", f"only the first {MAX_ACTIVITIES} steps of a turn are recorded")


class Batch(NamedTuple):
    messages: list[d.Send]
    """What the dialect would say in return."""
    idle: bool


class Hearing:
    def __init__(self, site: Site, job: Job, dialect: d.Dialect, key: str, offset: int) -> None:
        self.site, self.job, self.dialect = site, job, dialect
        self.one_shot = dialect.stdin() is not None
        self.offset = offset
        self.identity: d.Identified | None = None
        self.receipt: d.Received | None = None
        self.activity: list[Activity] = []
        self.tokens = 0
        self.outcome: d.Replied | d.Failed | None = None
        self.exit: Exit | None = None
        """Set only once all that the program wrote has been heard, and held no outcome."""
        self._key = key
        self._follower = job.follow(offset)

    def prompt_sent(self) -> bool:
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
                if isinstance(signal, d.Send):
                    messages.append(signal)
                else:
                    self._note(signal)
            self.offset = line.end
            if self.outcome:
                break
        return Batch(messages, idle=not lines)

    async def hear_out(self) -> None:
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

    def _note(self, signal: d.Signal) -> None:
        match signal:
            case Activity() if len(self.activity) == MAX_ACTIVITIES:
                self.activity.append(LEFT_OUT)
            case Activity(kind, text) if len(self.activity) < MAX_ACTIVITIES and text.strip():
                self.activity.append(Activity(kind, self.site.clean(text, ACTIVITY_CHARACTERS)))
            case d.Identified():
                self.identity = signal
            case d.Received(stored) if stored or not self.receipt:
                self.receipt = signal
            case d.Spent(tokens):
                self.tokens = tokens
            case d.Replied() | d.Failed():
                self.outcome = signal
