"""Running a plan's items in parallel: what their track, the *whole*, decides.

It starts a track for each item that is ready, and steers them by its own limits and a person's
commands. It learns of each from its reports, and puts their questions in its own inbox. When the
last has landed it claims COMPLETE itself, and that claim is judged like any other.
"""

from msgspec.structs import replace

from treadle.actors.inbox import Action, ItemKind
from treadle.actors.plans import PlanItem
from treadle.actors.schedule import ready_items
from treadle.actors.track import events as e
from treadle.actors.track import inbox, plan_rules
from treadle.actors.track.event_builders import add_notice
from treadle.actors.track.item_protocol import ItemControls, ItemSetAside
from treadle.actors.track.limits import MAX_ALIKE_FAILURES
from treadle.actors.track.state import DoTask, ItemInHand, SettingAside, Track
from treadle.actors.track.values import Halt, Outcome, Prompt
from treadle.text.shorten import headline

MAX_HELD = 8  # Items that wait for a person beyond those that run. Each keeps a worktree.


def applies(track: Track) -> bool:
    """An iteration of its own, such as the correction of its claim, comes first."""
    is_task = isinstance(track.run.goal, DoTask)
    return bool(track.settings.parallel and is_task and not track.iteration.open)


def open_items(track: Track) -> list[PlanItem]:
    plan, progress = track.plan, track.accepted_progress
    return plan_rules.open_items(plan, progress) if plan and progress else []


def all_held_up(track: Track) -> bool:
    """Items remain, and each waits for a person or for one that does."""
    return applies(track) and bool(open_items(track)) and not startable(track)


def begin(track: Track) -> list[e.Event]:
    """The step from `Ready`, if items are to be run or steered, or the last of them has landed."""
    if not applies(track):
        return []
    if start_item(track) or steer(track) or not all(one.rests for one in track.parallel.items):
        return [e.ItemsOpened(track.step_id + 1, to_halt=halt_for_items(track) is not None)]
    can_check = track.run.halt is not Halt.STOP_NOW and track.seconds_left > 0
    settled = track.run.baseline and not track.run.baseline_stale
    finished = track.parallel.unclaimed and not open_items(track)
    return [e.PlanClaimed()] if finished and settled and can_check else []


def next_step(track: Track) -> list[e.Event]:
    steps = (mirror_inbox, finish_item, follow_ending, inbox.outdated, start_item, pass_on_words)
    for step in (*steps, steer):
        if events := step(track):
            return events
    return [e.ItemsRested()] if all(one.rests for one in track.parallel.items) else []


# Starting and finishing.


def startable(track: Track) -> list[PlanItem]:
    taken = track.run.unanswered | {one.key for one in track.parallel.items}
    return [item for item in ready_items(open_items(track)) if item.key not in taken]


def start_item(track: Track) -> list[e.Event]:
    settings, in_hand = track.settings, track.parallel.items
    held = min(MAX_HELD, sum(map(is_held, in_hand)))
    if (
        len(in_hand) - held >= (settings.parallel or 0)
        or halt_for_items(track)
        or turns_to_give(track) <= 0
        or track.iteration.number >= settings.max_iterations
        or len(track.failed_alike) >= MAX_ALIKE_FAILURES
        or not (items := startable(track))
    ):
        return []
    item, resumes = items[0], track.parallel.resumes
    controls = ItemControls(resumes=resumes, revision=track.controls_version)
    controls = replace(controls, standing=standing_for_items(track))
    number, iteration = track.parallel.count + 1, track.iteration.number + 1
    return [e.ItemStarted(number, iteration, item.key, item.name, headline(item.title), controls)]


def is_held(one: ItemInHand) -> bool:
    """Its claim waits for a person. Any other question might stop the next item too."""
    return any(inbox.KINDS[item.kind].holds_claim for item in one.report.inbox)


def finish_item(track: Track) -> list[e.Event]:
    one = next((one for one in track.parallel.items if one.report.end), None)
    if one is None:
        return []
    end, words = one.report.end, one.controls.words
    unheard = one.report.unheard if one.report.version == one.controls.version else len(words)
    again = [e.PromptRequeued(prompt) for prompt in words[len(words) - unheard :]]
    is_wanted = any(item.key == one.key for item in open_items(track))
    if not isinstance(end, ItemSetAside) or end.cause == "dropped" or not is_wanted:
        return [e.ItemFinished(one.number), *again]
    item = SettingAside(one.key, one.title, end.summary, end.question, end.cause)
    notice = inbox.set_aside_notice(track, item, end.ref, edited=end.edited)
    return [e.ItemFinished(one.number, notice.item.id), notice, *again]


def follow_ending(track: Track) -> list[e.Event]:
    """An item's track has ended by itself, for a reason that would have ended a single track."""
    if halt_for_items(track):
        return []
    for one in track.parallel.items:
        ended = one.report.conclusion
        if ended and one.is_current and not one.controls.halt:
            halt = Halt.STOP_NOW if ended.outcome is Outcome.STOPPED else Halt.STOP
            return [e.HaltRequested(halt, ended)]
    return []


# Steering.


def halt_for_items(track: Track) -> Halt | None:
    """At the limit on turns, those in flight still get their verdict and land.

    A turn that meets a usage limit is given back, so the limit is not reached while one lasts.
    """
    if track.out_of_tokens or track.out_of_money or track.seconds_left <= 0:
        return Halt.STOP_NOW
    out_of_turns = track.spent_against_limits.turns >= track.settings.max_turns
    out_of_turns &= all(one.report.stage != "working" for one in track.parallel.items)
    return Halt.STOP if out_of_turns and not track.run.stopping else track.run.halt


def awaits_usage_limit(track: Track) -> bool:
    """Whether one with no known end waits for a person."""
    asked = (item.kind for one in track.parallel.items for item in one.report.inbox)
    return ItemKind.USAGE_LIMIT in asked


def turns_to_give(track: Track) -> int:
    if awaits_usage_limit(track):
        return 0
    promised = sum(one.controls.turns - one.report.spent.turns for one in track.parallel.items)
    return track.settings.max_turns - track.spent_against_limits.turns - promised


def steer(track: Track) -> list[e.Event]:
    if not track.parallel.items:
        return []
    halt, standing = halt_for_items(track), standing_for_items(track)
    wanted = {item.key for item in open_items(track)}
    for one in track.parallel.items:
        needs_turn = one.report.stage == "needs_turn" and one.is_current
        controls = replace(
            one.controls,
            turns=one.controls.turns + (needs_turn and turns_to_give(track) > 0),
            held=one.report.stage == "needs_turn" and awaits_usage_limit(track),
            halt=halt,
            dropped=one.controls.dropped or one.key not in wanted,
            resumes=track.parallel.resumes,
            revision=track.controls_version,
            standing=standing,
        )
        if controls != one.controls:
            return [inbox.steered(one, controls)]
    return []


def for_items(track: Track, prompt: Prompt) -> Prompt:
    """Under an id that none of their own prompts has."""
    return replace(prompt, id=f"{track.name}.{prompt.id.rpartition('.')[2]}", always=False)


def standing_for_items(track: Track) -> tuple[Prompt, ...]:
    return tuple(for_items(track, prompt) for prompt in track.standing_prompts)


def pass_on_words(track: Track) -> list[e.Event]:
    """To each item that may take another turn. If there is none, the words wait for one.

    A review is of work that has landed, so it waits for the whole's own agent.
    """
    hearers = [one for one in track.parallel.items if one.report.stage != "landing"]
    prompt = next((one for one in track.user_prompts if not one.reviewed_tree), None)
    if not (hearers and prompt) or halt_for_items(track):
        return []
    words = for_items(track, prompt)
    told = [
        inbox.steered(one, replace(one.controls, words=(*one.controls.words, words)))
        for one in hearers
        if words not in one.controls.words
    ]
    return [e.PromptPassedOn(prompt.id), *told]


def mirror_inbox(track: Track) -> list[e.Event]:
    """Each item of theirs has a notice here, whose subject is that item's id."""
    mirrors = {item.subject: item for item in track.inbox.notices if inbox.is_mirror(track, item)}
    for one in track.parallel.items:
        answered = {answer.id for answer in one.controls.answers}
        for item in one.report.inbox:
            mirror = mirrors.pop(item.id, None)
            if mirror is None and item.id not in answered:
                summary = f'"{headline(one.title, 60)}": {item.summary}'
                notice = add_notice(track, item.kind, summary, item.evidence).item
                return [e.PersonNotified(replace(notice, subject=item.id))]
    gone = (item for item in mirrors.values() if item.kind is not ItemKind.WITHHELD)
    return [e.ItemSettled(item.id, Action.DISMISS, "the item's own track") for item in gone]
