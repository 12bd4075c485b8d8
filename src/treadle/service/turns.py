"""Conducting one turn, whether it is new or was begun by a host that has died.

The two are the same. The agent's output is read from the start of the turn and given to a new
dialect, whose messages the keeper writes once for each name, however often they are sent.
"""

import uuid
from collections.abc import Iterable

import trio

from treadle.actors.session.events import Process, TurnFinished
from treadle.actors.session.messages import Conducted, Progress
from treadle.actors.session.pending import Conduct
from treadle.actors.turns import Delivery, Ending, TurnResult
from treadle.agents import dialect as d
from treadle.agents.registry import dialect_for
from treadle.process.job import START, Job
from treadle.process.launcher import Spec
from treadle.runtime.host import Report
from treadle.service.endings import judge
from treadle.service.hearing import LINGER_SECONDS, Hearing
from treadle.service.site import Site

REPORT_SECONDS = 0.25  # Often enough to look live, and a quick turn costs no commit for it.
# These two, with TERM and KILL between them, must fit within 10 s.
INTERRUPT_SECONDS = 2
LAST_WORDS_SECONDS = 1


async def conduct(site: Site, effect: Conduct, report: Report) -> Conducted:
    process = effect.process
    if process:
        job = site.job(process.job)
        if not is_up(job) and not job.sent(f"{effect.key}-{d.PROMPT}"):
            await job.end()  # Two processes must never share a conversation.
            process = None
    return await Conductor(site, effect, process, report).run()


def is_up(job: Job) -> bool:
    return job.alive() and not job.exit()


class Conductor:
    def __init__(
        self, site: Site, effect: Conduct, process: Process | None, report: Report
    ) -> None:
        request = effect.request
        self.site, self.effect, self.report = site, effect, report
        self.interrupting = effect.bounds.interrupt
        self.name = process.job if process else effect.key
        self.job = site.job(self.name)
        self.allowance = effect.key if process else START
        turn = d.Turn(
            request.agent,
            request.folder,
            request.prompt,
            str(uuid.uuid5(uuid.NAMESPACE_OID, f"{request.track_id}/{request.serial}")),
            effect.conversation,
            launching=process is None,
        )
        self.dialect = dialect_for(request.agent)(turn)
        offset = process.offset if process else 0
        self.heard = Hearing(site, self.job, self.dialect, effect.key, offset)

    async def run(self) -> Conducted:
        if self.effect.delivered and not self.job.taken():
            gone = f"the record of this turn has gone from {self.job.folder}"
            return self.conducted(TurnResult(Ending.KILLED, Delivery.UNKNOWN, gone), running=False)
        if not self.interrupting:
            await self.launch()
            await self.follow()
        elif self.job.taken():
            await self.interrupt()
        running = not self.interrupting and self.may_run_on()
        if not running:
            await self.end()
        result = await judge(self.heard, self.allowance, interrupted=self.interrupting)
        return self.conducted(result, running=running)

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
        spec = Spec(argv, request.folder, environment, seconds, stdin, linger=self.heard.one_shot)
        await self.site.launcher.launch(self.job, spec)

    async def follow(self) -> None:
        """Speak and listen to the agent until the turn or the process ends."""
        self.send(self.dialect.begin())
        reported = trio.current_time()
        while batch := await self.heard.next_batch():
            self.send(batch.messages)
            if self.job.quiet_for() > LINGER_SECONDS and batch.idle:
                self.heard.take_as_finished()
            if not self.heard.outcome and trio.current_time() - reported > REPORT_SECONDS:
                reported, progress = trio.current_time(), self.progress()
                name = f"{progress.delivered}-{len(progress.activity)}-{progress.tokens}"
                await self.report(name, progress)

    async def interrupt(self) -> None:
        """Catch up with the agent, then ask it to abandon the turn if there is a turn and a way."""
        with trio.move_on_after(INTERRUPT_SECONDS):
            while batch := await self.heard.next_batch():
                if batch.idle:
                    messages = self.dialect.interrupt() if self.heard.prompt_sent() else []
                    if not messages:
                        return
                    self.send(messages)

    def may_run_on(self) -> bool:
        """A command's background children may, and so may an agent that can take another turn."""
        heard = self.heard
        if heard.one_shot:
            return heard.exit is not None and heard.exit.cause == "exited" and heard.exit.lingering
        return heard.outcome is not None and heard.receipt is not None and is_up(self.job)

    async def end(self) -> None:
        """End the job, then hear it out: it may have read its prompt, or replied, meanwhile."""
        await self.job.end()
        with trio.move_on_after(LAST_WORDS_SECONDS):
            await self.heard.hear_out()

    def send(self, messages: Iterable[d.Send]) -> None:
        for message in messages:
            self.job.send(f"{self.effect.key}-{message.name}", message.data)

    def progress(self) -> Progress:
        heard = self.heard
        serial = self.effect.request.serial
        return Progress(serial, heard.prompt_stored(), tuple(heard.activity), heard.tokens)

    def conducted(self, result: TurnResult, *, running: bool) -> Conducted:
        heard, before = self.heard, self.effect.process
        ours = {self.name, before.job} if before else {self.name}
        others = tuple(name for name in self.effect.jobs if name not in ours)
        holds_prompt = result.delivery is Delivery.DELIVERED
        finish = TurnFinished(
            result,
            heard.identity.conversation if heard.identity and holds_prompt else None,
            Process(self.name, heard.offset) if running and not heard.one_shot else None,
            (*others, self.name) if running else others,
        )
        return Conducted(self.progress(), finish)
