"""What to suggest that a person does next with a track."""

from treadle.actors.promotion import Promoted, PromotionRefused, obstacle
from treadle.actors.settings import parent_of
from treadle.actors.track.proceed import limit_met
from treadle.actors.track.state import Paused, Track
from treadle.actors.track.values import Conclusion, Outcome
from treadle.text.durations import format_duration
from treadle.views.inbox import first_to_settle, inbox_of


def next_command(
    track: Track, promotion: Promoted | PromotionRefused | None, *, hosted: bool
) -> str | None:
    """What a person is most likely to want to type now."""
    resume, promoted = f"treadle resume {track.name}", isinstance(promotion, Promoted)
    if track.removed:
        return None
    if track.item:  # It takes no command itself.
        return f"treadle status {parent_of(track.name)}"
    if track.needs_person:
        return first_to_settle(inbox_of(track)).choices[0].command
    if track.conclusion is None:
        return resume if isinstance(track.phase, Paused) or not hosted else None
    if track.repairs.enabled_or_closing:
        return f"treadle repair status {track.name}" if hosted else "treadle daemon start"
    if repairs_another_branch(track):
        return f"treadle repair status {track.name}"
    if promoted and not track.user_prompts:
        return "treadle gc"
    if promotable(track, promoted=promoted):
        can_resolve = isinstance(promotion, PromotionRefused) and promotion.onto
        if track.remote.pull and not promotion:
            return f"treadle repair enable {track.name} --push"
        return f"treadle promote {track.name}" + " --resolve" * bool(can_resolve)
    return to_go_on(track, track.conclusion)


def to_go_on(track: Track, conclusion: Conclusion) -> str:
    resume, limit = f"treadle resume {track.name}", limit_met(track) if track.user_prompts else None
    outcome = (limit.conclusion if limit else conclusion).outcome
    if outcome is Outcome.COMPLETE and not track.user_prompts:
        return f"treadle log {track.name}"
    return resume + raising_flag(track, outcome)


def raising_flag(track: Track, outcome: Outcome) -> str:
    raised = raised_limit(track, outcome)
    return f" --{raised[0].replace('_', '-')} {raised[1]}" if raised else ""


def raised_limit(track: Track, outcome: Outcome) -> tuple[str, str] | None:
    """If that is the outcome of a limit: its setting, and a value that gives as much again."""
    doubled = {
        Outcome.MAX_ITERATIONS: 2 * track.iteration.number,
        Outcome.MAX_TURNS: 2 * track.run.spent.turns,
        Outcome.MAX_TOKENS: 2 * track.tokens,
        Outcome.MAX_COST: f"{max(2 * track.cost, 0.01):.2f}",
        Outcome.MAX_TIME: format_duration(2 * track.settings.max_time).replace(" ", ""),
    }
    return (outcome.value, str(doubled[outcome])) if outcome in doubled else None


def promotable(track: Track, *, promoted: bool) -> bool:
    """Whether all that is left to do is to merge its work."""
    complete = track.conclusion is not None and track.conclusion.outcome is Outcome.COMPLETE
    busy = track.needs_person or track.user_prompts or track.repairs.enabled_or_closing
    return complete and mergeable(track) and not (busy or promoted or repairs_another_branch(track))


def repairs_another_branch(track: Track) -> bool:
    policy = track.repairs.policy
    return policy is not None and policy.branch != track.assignment.branch


def mergeable(track: Track) -> bool:
    """Whether it has work for a local branch. A watch's goes to a pull request instead."""
    remote = track.assignment.anywhere or track.assignment.watch
    return bool(track.run.diff_lines) and not (remote or track.item or obstacle(track))
