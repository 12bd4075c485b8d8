"""What to suggest that a person does next about a track."""

from treadle.actors.promotion import obstacle
from treadle.actors.track.proceed import limit_met
from treadle.actors.track.state import Paused, Track
from treadle.actors.track.values import Outcome
from treadle.text.durations import format_duration
from treadle.views.inbox import inbox_of


def next_command(track: Track, *, hosted: bool, promoted: bool) -> str | None:
    """What a person is most likely to want to type now."""
    resume, limits = f"treadle resume {track.name}", track.settings
    if track.needs_person:
        return inbox_of(track)[0].choices[0].command
    if track.conclusion is None:
        return resume if isinstance(track.phase, Paused) or not hosted else None
    if track.repairs.active:
        return f"treadle repair status {track.name}" if hosted else "treadle daemon start"
    if repairs_another_branch(track):
        return f"treadle repair status {track.name}"
    if promoted and not track.spoken_to:
        return "treadle gc"
    if promotable(track, promoted=promoted):
        return f"treadle promote {track.name}"
    in_the_way = limit_met(track) if track.spoken_to else None
    match (in_the_way.conclusion if in_the_way else track.conclusion).outcome:
        case Outcome.COMPLETE if not track.spoken_to:
            return f"treadle log {track.name}"
        case Outcome.MAX_ITERATIONS:
            return f"{resume} --max-iterations {2 * track.iteration}"
        case Outcome.MAX_TURNS:
            return f"{resume} --max-turns {2 * track.spent.turns}"
        case Outcome.MAX_TOKENS:
            return f"{resume} --max-tokens {2 * track.tokens}"
        case Outcome.MAX_COST:
            return f"{resume} --max-cost {max(2 * track.cost, 0.01):.2f}"
        case Outcome.MAX_TIME:
            return f"{resume} --max-time {format_duration(2 * limits.max_time).replace(' ', '')}"
    return resume


def promotable(track: Track, *, promoted: bool) -> bool:
    """Whether all that is left to do is to merge its work."""
    complete = track.conclusion is not None and track.conclusion.outcome is Outcome.COMPLETE
    busy = track.needs_person or track.spoken_to or track.repairs.active
    return complete and mergeable(track) and not (busy or promoted or repairs_another_branch(track))


def repairs_another_branch(track: Track) -> bool:
    policy = track.repairs.policy
    return policy is not None and policy.branch != track.assignment.branch


def mergeable(track: Track) -> bool:
    """Whether it has work for a local branch. A watch's goes to a pull request instead."""
    remote = track.assignment.anywhere or track.assignment.watch
    return bool(track.diff_lines) and not (remote or obstacle(track))
