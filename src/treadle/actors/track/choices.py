"""The commands that settle one of a track's inbox items, as things stand."""

from treadle.actors.inbox import CHECK, CHOICES, Action, Choice, Item, ItemKind, choices_of
from treadle.actors.track.state import Track


def choices_for(track: Track, item: Item) -> tuple[Choice, ...]:
    effects, resume = dict(CHOICES[item.kind]), f"treadle resume {track.name}"
    if item.kind is ItemKind.PLAN and track.drafts > track.settings.max_plan_iterations:
        effects[Action.ANSWER] = f"no revisions are left. First: {resume} --max-plan-iterations N"
    policy = track.repairs.policy
    if item.kind is ItemKind.REVIEW and policy and policy.hands_off:
        del effects[Action.APPROVE]  # Its summary says how to push by hand.
    choices = choices_of(item, effects)
    if item.kind is ItemKind.FEEDBACK and track.settings.interaction == "tweak" and track.rejected:
        effect = "replace the checks, and judge the claim again"
        choices += (Choice(CHECK, f"{resume} --check CMD", effect),)
    return choices
