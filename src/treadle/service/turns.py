"""Conducting one turn, whether it is new or was begun by a host that has died.

The two are the same. The agent's output is read from the start of the turn and given to a new
dialect, whose messages the keeper writes once for each name, however often they are sent.
"""

import glob
import uuid
from collections.abc import Iterable
from pathlib import Path

import trio

from treadle.actors.agent import Activity
from treadle.actors.session.events import Process, TurnFinished
from treadle.actors.session.messages import Conducted, Progress
from treadle.actors.session.pending import Conduct
from treadle.actors.turns import Delivery, Ending, TurnResult
from treadle.agents import dialect as d
from treadle.agents.registry import DIALECTS
from treadle.process.job import START
from treadle.process.launcher import Spec
from treadle.runtime.host import Report
from treadle.service.site import Site

REPLY_CHARACTERS = 8_000
ERROR_CHARACTERS = 2_000
ACTIVITY_CHARACTERS = 600
MAX_ACTIVITIES = 500  # For one turn. The rest are in its spool.
REPORT_SECONDS = 0.25  # Often enough to look live, and a quick turn costs no commit for it.
INTERRUPT_SECONDS = 2  # For the protocol. TERM and KILL must still fit within 10 s.
LINGER_SECONDS = 10  # Of silence after a claim, before a command is taken never to exit.

KILLED = (-9, -15, 128 + 9, 128 + 15)  # By KILL or TERM, as the kernel or a shell reports it.
LEFT_OUT = Activity("warning", f"only the first {MAX_ACTIVITIES} steps of a turn are recorded")


async def conduct(site: Site, effect: Conduct, report: Report) -> Conducted:
    process = effect.process
    if process:
        job = site.job(process.job)
        up = job.alive() and not job.exit()
        if not up and not job.sent(f"{effect.key}-{d.PROMPT}"):
            await job.end()  # Two processes must never share a conversation.
            process = None
    return await Conductor(site, effect, process, report).run()


class Conductor:
    def __init__(
        self, site: Site, effect: Conduct, process: Process | None, report: Report
    ) -> None:
        request = effect.request
        self.site, self.effect, self.report = site, effect, report
        self.launching = process is None
        self.process = process or Process(effect.key, offset=0)
        self.job = site.job(self.process.job)
        self.allowance = START if self.launching else effect.key
        self.turn = d.Turn(
            request.agent,
            request.folder,
            request.prompt,
            str(uuid.uuid5(uuid.NAMESPACE_OID, f"{request.track_id}/{request.serial}")),
            effect.conversation,
            self.launching,
        )
        self.dialect = DIALECTS[request.agent.name](self.turn)
        self.one_shot = self.dialect.stdin() is not None

        self.offset = self.process.offset
        self.identity: d.Identified | None = None
        self.receipt: d.Received | None = None
        self.activity: list[Activity] = []
        self.tokens = 0
        self.outcome: d.Replied | d.Failed | None = None

    async def run(self) -> Conducted:
        if self.effect.delivered and not self.job.taken():
            gone = f"the record of this turn has gone from {self.job.folder}"
            return self.conducted(TurnResult(Ending.KILLED, Delivery.UNKNOWN, gone), running=False)
        if not self.effect.bounds.interrupt:
            await self.launch()
            await self.listen()
        elif self.job.taken():
            with trio.move_on_after(INTERRUPT_SECONDS):
                await self.listen()
        return await self.conclude()

    async def launch(self) -> None:
        request, seconds = self.effect.request, self.effect.bounds.seconds
        self.job.allow(self.allowance, seconds)
        environment = {
            **self.site.environment,
            "TREADLE_TRACK": request.track,
            "TREADLE_ITERATION": str(request.iteration),
            "TREADLE_TURN": str(request.number),
        }
        argv, stdin = self.dialect.argv(), self.dialect.stdin()
        spec = Spec(argv, request.folder, environment, seconds, stdin, linger=self.one_shot)
        await self.site.launcher.launch(self.job, spec)

    async def listen(self) -> None:
        """Read the agent's output until the turn or the process ends."""
        self.take(self.dialect.begin())
        reported = trio.current_time()
        follower = self.job.follow(self.offset)
        async for lines in follower:
            for line in lines:
                self.take(self.dialect.hear(line.data))
                self.offset = line.end
                if self.outcome:
                    return
            if self.effect.bounds.interrupt and not lines and not self.interrupt():
                return
            if self.job.quiet_for() > LINGER_SECONDS:
                self.outcome = self.dialect.lingering(follower.unterminated().data)
                if self.outcome:
                    await self.job.end()
                    return
            if trio.current_time() - reported > REPORT_SECONDS:
                reported, progress = trio.current_time(), self.progress()
                name = f"{progress.delivered}-{len(progress.activity)}-{progress.tokens}"
                await self.report(name, progress)

    def take(self, signals: Iterable[d.Signal]) -> None:
        for signal in signals:
            match signal:
                case Activity(kind, text):
                    if len(self.activity) == MAX_ACTIVITIES:
                        self.activity.append(LEFT_OUT)
                    elif len(self.activity) < MAX_ACTIVITIES and text.strip():
                        cleaned = self.site.clean(text, ACTIVITY_CHARACTERS)
                        self.activity.append(Activity(kind, cleaned))
                case d.Send() if not self.effect.bounds.interrupt:
                    self.send(signal)
                case d.Identified():
                    self.identity = signal
                case d.Received(stored) if stored or not self.receipt:
                    self.receipt = signal
                case d.Spent(tokens):
                    self.tokens = tokens
                case d.Replied() | d.Failed():
                    self.outcome = signal

    def send(self, message: d.Send) -> None:
        self.job.send(f"{self.effect.key}-{message.name}", message.data)

    def interrupt(self) -> bool:
        """Ask the agent to abandon the turn. False if there is no way to, or no turn to abandon."""
        messages = self.dialect.interrupt() if self.prompt_sent() else []
        for message in messages:
            self.send(message)
        return bool(messages)

    def prompt_sent(self) -> bool:
        if self.one_shot:
            return self.job.started()
        return self.job.sent(f"{self.effect.key}-{d.PROMPT}")

    def progress(self) -> Progress:
        delivered = self.job.started() if self.one_shot else self.receipt == d.Received(stored=True)
        return Progress(self.effect.request.serial, delivered, tuple(self.activity), self.tokens)

    async def conclude(self) -> Conducted:
        said_so, exited = self.outcome is not None, self.job.exit()
        seconds = self.job.elapsed(self.allowance, until_last_output=said_so)
        outcome, ending = await self.read_ending()
        background = self.one_shot and exited is not None and exited.lingering
        stays_up = said_so and not self.one_shot and not exited and self.receipt is not None
        running = (stays_up or background) and ending is not Ending.INTERRUPTED
        if not running:
            await self.job.end()
        replied = isinstance(outcome, d.Replied)
        result = TurnResult(
            ending,
            Delivery.DELIVERED if replied else await self.delivery(),
            self.site.clean(outcome.text, REPLY_CHARACTERS)
            if isinstance(outcome, d.Replied)
            else self.site.clean(outcome.error, ERROR_CHARACTERS),
            seconds,
            self.tokens,
            self.identity.model if self.identity and replied else None,
            self.identity.effort if self.identity and replied else None,
        )
        return self.conducted(result, running=running)

    async def read_ending(self) -> tuple[d.Replied | d.Failed, Ending]:
        """A reply counts even if it came just as the turn was being interrupted."""
        outcome, exited = self.outcome, self.job.exit()
        if outcome is None and exited and exited.cause == "exited":
            stderr = await self.stderr() if exited.status or not self.one_shot else ""
            outcome = self.dialect.exited(exited.status, stderr)
        if isinstance(outcome, d.Replied):
            return outcome, Ending.REPLIED
        timed_out = outcome is None and exited is not None and exited.cause == "deadline"
        if self.effect.bounds.interrupt or timed_out:
            return d.Failed("the turn was interrupted"), Ending.INTERRUPTED
        if outcome is None:
            return d.Failed("the agent was killed along with its keeper"), Ending.KILLED
        if self.outcome is None and exited and exited.status in KILLED:
            return outcome, Ending.KILLED
        return outcome, Ending.FATAL if outcome.fatal else Ending.FAILED

    async def stderr(self) -> str:
        return await trio.to_thread.run_sync(self.site.excerpt, self.job.stderr, ERROR_CHARACTERS)

    async def delivery(self) -> Delivery:
        """Whether a prompt that got no reply is in the conversation."""
        if not self.prompt_sent():
            return Delivery.UNKNOWN if not self.job.taken() else Delivery.UNSENT
        if self.one_shot or (self.receipt and (self.receipt.stored or self.outcome)):
            return Delivery.DELIVERED
        if await trio.to_thread.run_sync(self.in_transcript):
            return Delivery.DELIVERED
        # An agent says that it has a prompt before it acts on it. Only a keeper that saw the
        # agent out shows that the silence is real, and not output lost in a power cut.
        unread = self.receipt is None and self.job.exit() is not None
        return Delivery.UNSENT if unread else Delivery.UNKNOWN

    def in_transcript(self) -> bool:
        pattern = self.dialect.transcripts(self.site.environment)
        marker = f'"uuid":"{self.turn.id}"'.encode()
        for name in glob.glob(pattern) if pattern else ():  # noqa: PTH207
            with Path(name).open("rb") as transcript:
                if any(marker in line for line in transcript):
                    return True
        return False

    def conducted(self, result: TurnResult, *, running: bool) -> Conducted:
        job = self.process.job
        ended = {job, self.effect.process.job} if self.effect.process else {job}
        jobs = tuple(name for name in self.effect.jobs if name not in ended)
        holds_prompt = result.delivery is Delivery.DELIVERED
        finish = TurnFinished(
            result,
            self.identity.conversation if self.identity and holds_prompt else None,
            Process(job, self.offset) if running and not self.one_shot else None,
            (*jobs, job) if running else jobs,
        )
        return Conducted(self.progress(), finish)
