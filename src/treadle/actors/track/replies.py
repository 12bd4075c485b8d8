"""What follows a turn: a claim to judge, a nudge, a wait, or recovery from a failure."""

from msgspec.structs import replace

from treadle.actors.base import Instant
from treadle.actors.claims import Claim, read_claim, without_tag
from treadle.actors.track import events as e
from treadle.actors.track import prompts
from treadle.actors.track.bounds import MAX_FAILED_STARTS, MAX_NUDGES, MAX_RETRIES, MAX_WAITS
from treadle.actors.track.state import Track, Working
from treadle.actors.track.steps import ask, finish, queue, stuck
from treadle.actors.track.values import ItemKind, Outcome, WaitReason
from treadle.actors.turns import Delivery, Ending, TokensUsed, TurnOver, TurnResult
from treadle.text.excerpts import headline


def count_tokens(track: Track, used: TokensUsed) -> list[e.Event]:
    turn = track.phase
    news = isinstance(turn, Working) and used.serial == track.serial and used.tokens > turn.tokens
    return [e.TokensCounted(used.tokens)] if news else []


def count_turn(track: Track, over: TurnOver, now: Instant) -> list[e.Event]:
    turn, result = track.phase, over.result
    if not isinstance(turn, Working) or over.serial != track.serial:
        return []
    replied = result.ending is Ending.REPLIED
    claim = claim_of(track, result.text) if replied else None
    events: list[e.Event] = [
        e.TurnCounted(
            result.ending,
            result.delivery,
            result.seconds,
            max(result.tokens, turn.tokens),
            over.running,
            claim,
            error="" if replied else result.text,
        ),
        *pin_model(track, result),
    ]
    if result.delivery is not Delivery.DELIVERED:
        doubtful = result.delivery is Delivery.UNKNOWN
        events.append(e.PromptReturned(replace(turn.prompt, doubtful=doubtful)))
    elif not replied and turn.agent.command:
        events.append(queue(track, "go_on", prompts.go_on_without_memory(turn.prompt)))
    if replied:
        return events + follow_reply(track, claim, result, now)
    return events + recover(track, result, now)


def claim_of(track: Track, reply: str) -> Claim | None:
    claim = read_claim(reply)
    if track.drafting:
        return claim if claim in (Claim.BLOCKED, Claim.STOP) else None
    if track.settings.loop == "converge" and claim in (None, Claim.NEXT):
        return Claim.COMPLETE
    return claim


def pin_model(track: Track, result: TurnResult) -> list[e.Event]:
    """The first turn shows what a default or an alias stands for. Later launches ask for that."""
    if track.pinned or track.session.retired or not result.model:
        return []
    return [e.ModelPinned(result.model, track.settings.effort or result.effort)]


def follow_reply(
    track: Track, claim: Claim | None, result: TurnResult, now: Instant
) -> list[e.Event]:
    said = without_tag(result.text)
    match claim:
        case None if track.drafting:
            return [e.ApproachDrafted(said or "(The agent's reply was empty.)")]
        case None if track.tries.nudges >= MAX_NUDGES:
            return [stuck(track, f"the agent gave no tag after {MAX_NUDGES} nudges")]
        case None:
            return [queue(track, "nudge", prompts.nudge(track))]
        case Claim.STOP:
            last_words = headline(said.rpartition("\n")[2])
            return [finish(Outcome.STOPPED, f"the agent gave up. {last_words}".strip())]
        case Claim.BLOCKED:
            question = headline(said.rpartition("\n")[2], 200) or "The agent is blocked."
            return [ask(track, ItemKind.BLOCKED, question, said)]
        case Claim.WAIT if track.tries.waits >= MAX_WAITS:
            return [finish(Outcome.STUCK, f"the agent was still waiting after {MAX_WAITS} waits")]
        case Claim.WAIT:
            return [
                queue(track, "recheck", prompts.RECHECK),
                wait(track, result, "background", track.settings.wait_timeout, now),
            ]
    return []


def recover(track: Track, result: TurnResult, now: Instant) -> list[e.Event]:
    """The ladder: retries in the same session, one fresh session with retries, then the end."""
    if result.ending is Ending.INTERRUPTED:
        return []
    failures, delay = track.tries.failures + 1, track.settings.retry_delay
    never_starts = result.delivery is Delivery.UNSENT and failures >= MAX_FAILED_STARTS
    exhausted = failures > MAX_RETRIES and track.tries.fallback
    if result.ending is Ending.FATAL or never_starts or exhausted:
        return [finish(Outcome.AGENT_ERROR, result.text)]
    if failures > MAX_RETRIES:
        fresh = e.SessionRetired(fallback=True)
        return [fresh, wait(track, result, "retry", MAX_RETRIES * delay, now)]
    # A delay gives a provider time to recover. It does nothing for a crash, or for a question.
    if result.delivery is Delivery.UNKNOWN or (result.ending is Ending.KILLED and failures == 1):
        return []
    return [wait(track, result, "retry", failures * delay, now)]


def wait(
    track: Track, result: TurnResult, reason: WaitReason, seconds: float, now: Instant
) -> e.WaitStarted:
    left = max(0, track.seconds_left - result.seconds)
    return e.WaitStarted(reason, now, now + min(seconds, left))
