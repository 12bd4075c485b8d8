"""What a person can do about each kind of inbox item."""

from treadle.actors.inbox import CHECK, Choice, usage
from treadle.actors.track.state import Track
from treadle.actors.track.values import Action, Item, ItemKind

CHOICES: dict[ItemKind, dict[Action, str]] = {
    ItemKind.DELIVERY: {
        Action.APPROVE: "send the prompt again",
        Action.DISMISS: "take it as delivered, and tell the agent to go on",
        Action.ANSWER: "send your own text in its place",
        Action.REJECT: "stop the track",
    },
    ItemKind.BLOCKED: {
        Action.ANSWER: "answer the agent",
        Action.DISMISS: "tell the agent to go on without an answer",
        Action.REJECT: "stop the track",
    },
    ItemKind.PLAN: {
        Action.APPROVE: "have the agent carry it out",
        Action.ANSWER: "ask for a revision, with your notes",
        Action.REJECT: "stop the track",
    },
    ItemKind.FEEDBACK: {
        Action.APPROVE: "send it",
        Action.ANSWER: "send your own text in its place",
        Action.REJECT: "stop the track",
    },
    ItemKind.GUARD: {
        Action.APPROVE: "allow these changes: complete, but not verified",
        Action.ANSWER: "send the work back, with your notes",
        Action.DISMISS: "judge the claim again, with the files as they are now",
        Action.REJECT: "end the track as tampered",
    },
    ItemKind.PERMISSION: {
        Action.APPROVE: "allow it, this once",
        Action.REJECT: "deny it",
    },
    ItemKind.DENIED: {
        Action.APPROVE: "allow exactly that from now on",
        Action.ANSWER: "tell the agent what to do instead",
        Action.REJECT: "stop the track",
    },
    ItemKind.USAGE_LIMIT: {
        Action.APPROVE: "try again",
        Action.REJECT: "stop the track",
    },
    ItemKind.LONG_WAIT: {
        Action.DISMISS: "let it wait",
        Action.APPROVE: "try again now",
        Action.REJECT: "stop the track",
    },
    ItemKind.REVIEW: {
        Action.APPROVE: "push it",
        Action.REJECT: "set it aside",
    },
    ItemKind.OBSTACLE: {
        Action.APPROVE: "look again, and go on if the way is clear",
        Action.REJECT: "give up on this commit",
    },
    ItemKind.ACCESS: {
        Action.APPROVE: "look again now",
        Action.REJECT: "cancel repair",
    },
    ItemKind.REPAIR: {
        Action.DISMISS: "clear this",
        Action.REJECT: "cancel repair, if it is still in force",
    },
    ItemKind.STRANGER: {
        Action.APPROVE: "run it in a sandbox",
        Action.ANSWER: 'run it without one, if you answer "no sandbox"',
        Action.REJECT: "leave the issue alone",
    },
    ItemKind.BRANCH: {
        Action.APPROVE: "push it and open a pull request",
        Action.DISMISS: "leave the branch as it is",
    },
    ItemKind.UNPUSHED: {
        Action.APPROVE: "try the push again",
        Action.REJECT: "leave the remote's branch as it is",
    },
    ItemKind.UNRESOLVED: {
        Action.APPROVE: "try once more",
        Action.REJECT: "leave the issue alone",
    },
    ItemKind.PULL_REQUEST: {Action.DISMISS: "clear this"},
    ItemKind.SETUP: {
        Action.APPROVE: "run it again",
        Action.REJECT: "stop the track",
    },
    ItemKind.FAULT: {
        Action.APPROVE: "try again",
        Action.REJECT: "stop the track",
    },
}


def choices_for(track: Track, item: Item) -> tuple[Choice, ...]:
    effects, resume = dict(CHOICES[item.kind]), f"treadle resume {track.name}"
    if item.kind is ItemKind.PLAN and track.drafts > track.settings.max_plan_iterations:
        effects[Action.ANSWER] = f"no revisions are left. First: {resume} --max-plan-iterations N"
    choices = [
        Choice(action, f"treadle {usage(action, item.id)}", effect)
        for action, effect in effects.items()
    ]
    if item.kind is ItemKind.FEEDBACK and track.settings.interaction == "tweak" and track.rejected:
        effect = "replace the checks, and judge the claim again"
        choices.append(Choice(CHECK, f"{resume} --check CMD", effect))
    return tuple(choices)
