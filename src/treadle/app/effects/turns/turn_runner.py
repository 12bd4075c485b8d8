"""Running one turn, whether it is new or was begun by a host that has died.

The two are the same. The agent's output is read from the start of the turn and given to a new
dialect, whose messages the keeper writes once for each name, however often they are sent.
"""

import time
import uuid
from collections.abc import Iterable

import msgspec
import trio

from treadle.actors.agent import UNUSED, Meter
from treadle.actors.session import (
    AwaitBackground,
    Process,
    Progress,
    RunTurn,
    TurnFinished,
    TurnRan,
)
from treadle.actors.turns import BackgroundResult, Ending, PromptDelivery, TurnRequest, TurnResult
from treadle.adapters.agents import dialect as d
from treadle.adapters.agents.registry import dialect_for
from treadle.app.effects.context import EffectContext
from treadle.app.effects.turns.endings import INTERRUPTED, TurnEnd, judge
from treadle.app.effects.turns.stopwatch import Stopwatch
from treadle.app.effects.turns.turn_output import LINGER_SECONDS, TurnOutput
from treadle.engine.host import Report
from treadle.engine.jobs.job import START, Job
from treadle.engine.jobs.output import PROTOCOL_PART_BYTES, JobOutput
from treadle.engine.jobs.spec import Spec, without_idle_shell
from treadle.files import replacing
from treadle.text.durations import format_duration

REPORT_SECONDS = 0.25  # Often enough to look live, and a quick turn costs no commit for it.
# These two, with TERM and KILL between them, must fit within 10 s.
INTERRUPT_SECONDS = 2
DRAIN_SECONDS = 1
BACKGROUND_POLL_SECONDS = 0.5  # Such work takes minutes, and many tracks may wait at once.


async def run_turn(context: EffectContext, effect: RunTurn, report: Report) -> TurnRan:
    process = effect.process
    if process:
        job = context.job(process.job)
        taken_up = effect.request.underway and job.allowed(effect.key)
        if not (is_up(job) or taken_up or job.sent(f"{effect.key}-{d.PROMPT}")):
            await job.end()  # Two processes must never share a conversation.
            process = None
    return await TurnRunner(context, effect, process, report).run()


def is_up(job: Job) -> bool:
    return job.alive() and not job.exit()


def name_of(progress: Progress) -> str:
    """The same for the same progress, whichever host reports it."""
    _, delivered, activity, tokens, cost, asking, reminded = msgspec.structs.astuple(progress)
    return f"{delivered}-{len(activity)}-{tokens}-{cost}-{reminded}-{asking.id if asking else ''}"


def new_dialect(
    request: TurnRequest, conversation: str | None, meter: Meter, *, launching: bool
) -> d.Dialect:
    turn = d.AgentTurn(
        request.agent,
        request.folder,
        request.prompt,
        str(uuid.uuid5(uuid.NAMESPACE_OID, f"{request.track_id}/{request.step_id}")),
        conversation,
        launching,
        underway=request.underway and not launching,
        meter=meter,
    )
    return dialect_for(request.agent)(turn)


class TurnRunner:
    def __init__(
        self, context: EffectContext, effect: RunTurn, process: Process | None, report: Report
    ) -> None:
        self.context, self.effect, self.report = context, effect, report
        self.name = process.job if process else effect.key
        self.job = context.job(self.name)
        self.stopwatch = Stopwatch(self.job, effect.key if process else START, effect.controls)
        self.forced_end_file = context.spool / f"{effect.key}.imposed"
        self.dialect = new_dialect(
            effect.request, effect.conversation, effect.meter, launching=process is None
        )
        offset = process.offset if process else 0
        self.output = TurnOutput(context, self.job, self.dialect, effect, offset)

    async def run(self) -> TurnRan:
        if self.effect.delivered and not self.job.taken():
            gone = f"the record of this turn has gone from {self.job.folder}"
            return self.turn_ran(
                TurnResult(Ending.KILLED, PromptDelivery.UNKNOWN, gone), running=False
            )
        forced_end = self.earlier_forced_end() or self.record_forced_end(self.shared_limit())
        if not forced_end:
            await self.launch()
            forced_end = self.record_forced_end(await self.follow())
        if forced_end and self.job.taken():
            await self.interrupt()
        running = not forced_end and self.may_run_on()
        if not running:
            await self.end()
        result = await judge(self.output, self.stopwatch, forced_end)
        self.output.note_rejections()
        return self.turn_ran(result, running=running)

    def record_forced_end(self, end: TurnEnd | None) -> TurnEnd | None:
        """Record why the turn is about to be ended, for a host that finds only that it was."""
        if end:
            with replacing(self.forced_end_file) as draft:
                draft.write_bytes(msgspec.json.encode(end))
        return end

    def earlier_forced_end(self) -> TurnEnd | None:
        if self.forced_end_file.exists():
            return msgspec.json.decode(self.forced_end_file.read_bytes(), type=TurnEnd)
        return INTERRUPTED if self.effect.controls.interrupt else None

    def shared_limit(self) -> TurnEnd | None:
        """A usage limit that any track has met on this agent, unless the turn has begun."""
        if self.dialect.turn.underway or self.stopwatch.begun():
            return None
        limit = self.context.quota(self.effect.request.account)
        if limit is None or limit.until <= time.time():
            return None
        return TurnEnd(Ending.LIMITED, limit.message, limit.until)

    async def launch(self) -> None:
        request, seconds = self.effect.request, self.effect.controls.seconds
        self.stopwatch.run()
        environment = {
            **self.context.environment,
            **self.dialect.environment(self.context.environment),
            "TREADLE_TRACK": request.track,
            "TREADLE_ITERATION": str(request.iteration),
            "TREADLE_TURN": str(request.number),
            "TREADLE_PLAN_ITEM": request.plan_item,
        }
        if not request.plan_item:  # Nor may it inherit one from a Treadle that started this one.
            del environment["TREADLE_PLAN_ITEM"]
        argv, stdin = self.dialect.argv(), self.dialect.stdin()
        spec = Spec(argv, request.folder, environment, seconds, stdin, linger=self.output.one_shot)
        state = self.dialect.state(environment)
        await self.context.launch(self.job, without_idle_shell(spec), request.containment, state)

    async def follow(self) -> TurnEnd | None:
        """Speak and listen to the agent until the turn or the process ends, or it must be ended."""
        self.send(self.dialect.begin())
        output = self.output
        reported, told = trio.current_time(), Progress(self.effect.request.step_id)
        while batch := await output.next_batch():
            self.send(batch.messages)
            quiet = self.job.quiet_for()
            if batch.idle:
                self.send(output.remind())
                hung = self.hung(quiet)
                if hung or quiet > LINGER_SECONDS:
                    output.take_as_finished()
                if hung and not output.outcome:
                    return hung
            due = trio.current_time() - reported > REPORT_SECONDS
            if not output.outcome and (due or output.permissions.asking != told.asking):
                reported, progress = trio.current_time(), self.progress()
                if progress.asking:
                    self.stopwatch.wait()
                if progress != told:
                    await self.report(name_of(progress), told := progress)
        return None

    def hung(self, quiet: float) -> TurnEnd | None:
        silence, output = self.effect.request.silence, self.output
        if not silence or quiet < silence or output.tools or output.permissions.asking:
            return None
        cause = f"the agent was silent for {format_duration(silence)} (--silence-timeout)"
        return TurnEnd(Ending.FAILED, cause)

    async def interrupt(self) -> None:
        """Catch up with the agent, then ask it to abandon the turn if there is a turn and a way."""
        with trio.move_on_after(INTERRUPT_SECONDS):
            while batch := await self.output.next_batch():
                if batch.idle:
                    messages = self.dialect.interrupt() if self.output.prompt_sent() else []
                    if not messages:
                        return
                    self.send(messages)

    def may_run_on(self) -> bool:
        """A command's background children may, and so may an agent that can take another turn."""
        output = self.output
        if output.one_shot:
            return (
                output.exit is not None and output.exit.cause == "exited" and output.exit.lingering
            )
        if output.outcome is None or output.receipt is None or not is_up(self.job):
            return False
        # A host that adopts a turn needs its beginning, which only the spool's first part keeps.
        background = isinstance(output.outcome, d.Replied) and output.outcome.background
        return background or not JobOutput(self.job.stdout).half_full(PROTOCOL_PART_BYTES)

    async def end(self) -> None:
        """End the job, then read the rest: it may have taken its prompt, or replied, meanwhile."""
        await self.job.end()
        with trio.move_on_after(DRAIN_SECONDS):
            await self.output.read_rest()

    def send(self, messages: Iterable[d.Send]) -> None:
        for message in messages:
            self.job.send(f"{self.effect.key}-{message.name}", message.data)

    def progress(self) -> Progress:
        output = self.output
        return Progress(
            self.effect.request.step_id,
            output.prompt_stored(),
            tuple(output.activity),
            output.tokens,
            output.cost,
            None if output.outcome or output.exit else output.permissions.asking,
            output.reminded,
        )

    def turn_ran(self, result: TurnResult, *, running: bool) -> TurnRan:
        output, before = self.output, self.effect.process
        ours = {self.name, before.job} if before else {self.name}
        others = tuple(name for name in self.effect.jobs if name not in ours)
        holds_prompt = result.delivery is PromptDelivery.DELIVERED
        finish = TurnFinished(
            result,
            output.identity.conversation if output.identity and holds_prompt else None,
            Process(self.name, output.offset) if running and not output.one_shot else None,
            (*others, self.name) if running else others,
            output.meter,
        )
        return TurnRan(self.progress(), finish)


# Waiting for the result of the work that a finished turn left running.


async def await_background(context: EffectContext, effect: AwaitBackground) -> BackgroundResult:
    request, process = effect.request, effect.process
    if process is None:
        await children_gone(context, effect)
        return BackgroundResult(request.step_id, agent_began_turn=False)
    dialect = new_dialect(request, effect.conversation, UNUSED, launching=False)
    async for lines in context.job(process.job).follow(process.offset):
        if any(dialect.is_background_result(line.data) for line in lines):
            return BackgroundResult(request.step_id, agent_began_turn=True)
        if not lines:
            await trio.sleep(BACKGROUND_POLL_SECONDS)
    # The agent died, and its work too.
    return BackgroundResult(request.step_id, agent_began_turn=False)


async def children_gone(context: EffectContext, effect: AwaitBackground) -> None:
    """Those of this turn if it left any, or else the latest that are still running."""
    own = effect.key.partition("/")[0]
    awaited = [name for name in effect.jobs if name == own or context.job(name).alive()]
    if not awaited:
        await trio.sleep_forever()
    job = context.job(awaited[-1])
    while job.alive():  # noqa: ASYNC110
        await trio.sleep(BACKGROUND_POLL_SECONDS)
