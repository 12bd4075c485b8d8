"""State diagrams, drawn from what each actor's real `evolve` does to simulated histories."""

import re
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple, get_args

from tools.simulator.run import runs_of
from treadle.actors import promotion, repair
from treadle.actors.kinds import ACTORS
from treadle.actors.track import state as track
from treadle.actors.watch import state as watch
from treadle.engine.actor import stored_name
from treadle.engine.replica import decode

SEEDS = range(240)  # Some two minutes of CPU. The tests run a fifth as many.
USUAL = len(SEEDS) // 8  # So many runs that a fifth as many cannot miss it by chance.
TOO_OFTEN = 4  # Of the tests' runs: too many for the drawing to have missed it by chance.

NOTICE = "<!-- The rest is made by `python -m tools.generate --diagrams`. -->"
SELDOM = "%% Seldom:"
NOWHERE = "[*]"


class Transition(NamedTuple):
    kind: str
    before: str
    after: str
    event: str


def named(stage):
    return stage.title().replace("_", "")


def session_phase(session):
    """A session stores no phase. These are the cases that its `pending` tells apart."""
    turn = session.turn
    if session.jobs_to_kill:
        return "Closing"
    if turn.result is None:
        return "Delivered" if turn.delivered else "Issued"
    return "Closed" if not session.jobs else "Listening" if turn.listening else "Open"


def fleet_phase(fleet):
    """Nor does a fleet. Each is named after the step that is pending."""
    names = {"StartRival": "Starting", "AwaitWinner": "Racing", "StopRivals": "Stopping"}
    steps = ACTORS["fleet"].pending(fleet)
    return names.get(type(steps[0]).__name__, "Waiting") if steps else "Done"


def entry_phases(queue):
    """Nor does an entry of a merge queue."""
    names = {
        "Merge": "Merging",
        "MergeItem": "Merging",
        "CheckMerge": "Checking",
        "Timer": "Checking",
        "EndCheck": "EndingCheck",
        "Sweep": "Sweeping",
        "Land": "Landing",
        "CleanUpPromotion": "Closing",
        "TellAll": "Closing",
        "NoneType": "Waiting",
    }
    return {
        entry.track: "Done" if entry.closed else names[type(step).__name__]
        for entry, step in promotion.steps(queue)
    }


PHASES = {
    "track": lambda one: {"": type(one.phase).__name__} if one.name else {},
    "session": lambda one: {"": session_phase(one)} if one.turn else {},
    "repair": lambda one: {"": named(one.stage)} if one else {},
    "fleet": lambda one: {"": fleet_phase(one)} if one.name else {},
    "promotion": entry_phases,
    "watch": lambda one: {n: type(issue.phase).__name__ for n, issue in one.issues.items()},
}
"""For each kind of actor, the phase of each thing that its state holds."""

TITLES = {
    "track": "A track",
    "session": "A session",
    "repair": "A repair",
    "fleet": "A fleet",
    "promotion": "An entry of a merge queue",
    "watch": "An issue",
}
DECLARED = {
    "track": {phase.__name__ for phase in get_args(track.Phase)},
    "repair": set(map(named, repair.Stage)),
    "watch": {phase.__name__ for phase in get_args(watch.Phase)},
}


def transitions(log):
    found, states = set(), {}
    for record in log.scan():
        kind = record.stream.partition("/")[0]
        if phases := PHASES.get(kind):
            actor = ACTORS[kind]
            state = states.get(record.stream, actor.initial)
            states[record.stream] = actor.evolve(state, decode(actor, record))
            before, after = phases(state), phases(states[record.stream])
            found |= {
                Transition(kind, before.get(key, NOWHERE), after.get(key, NOWHERE), record.type)
                for key in before | after
                if before.get(key) != after.get(key)
            }
    return found


def simulate(seed):
    return {one for run in runs_of([seed]) for one in transitions(run.log)}


def observe():
    """Each transition, and for how many seeds it was made."""
    with ProcessPoolExecutor() as pool:
        return Counter(one for made in pool.map(simulate, SEEDS) for one in made)


def draw(page, usual, seldom):
    lines = [page.partition(NOTICE)[0] + NOTICE]
    for kind, title in TITLES.items():
        common, rare = ([one for one in group if one.kind == kind] for group in (usual, seldom))
        lines += ["", f"### {title}", "", "```mermaid", "stateDiagram-v2", *arrows(common)]
        lines += [f"    {SELDOM}", *arrows(rare), "```"]
        if unreached := DECLARED.get(kind, set()) - {one.after for one in (*common, *rare)}:
            lines += ["", f"Not reached in these runs: {', '.join(sorted(unreached))}."]
    return "\n".join(lines) + "\n"


def arrows(group):
    events = defaultdict(list)
    for one in sorted(group, key=lambda one: (one.before != NOWHERE, one)):
        events[f"{one.before} --> {one.after}"].append(one.event)
    return [f"    {arrow}: {', '.join(names)}" for arrow, names in events.items()]


def redraw(page):
    runs = observe()
    usual = {one for one in runs if runs[one] >= USUAL}
    return draw(page, usual, runs.keys() - usual)


def drawn(page):
    """The usual transitions on a page, and the seldom ones."""
    usual, seldom = set(), set()
    kinds = {title: kind for kind, title in TITLES.items()}
    for title, diagram in re.findall(r"### (.+)\s+```mermaid([^`]+)", page):
        kind = kinds[title]
        for group, text in zip((usual, seldom), diagram.split(SELDOM), strict=True):
            for before, after, events in re.findall(r"(\S+) --> (\S+): (.+)", text):
                group |= {Transition(kind, before, after, name) for name in events.split(", ")}
    return usual, seldom


def exists(one):
    events = {stored_name(event) for event in get_args(ACTORS[one.kind].events)}
    phases = {one.before, one.after} - {NOWHERE}
    return one.event in events and phases <= DECLARED.get(one.kind, phases)


def drift(page, logs):
    """What a short run shows to be wrong. Which rare roads it takes is chance, and no drift."""
    runs = Counter(one for log in logs for one in transitions(log))
    usual, seldom = drawn(page)
    missing = {one for one in runs if runs[one] >= TOO_OFTEN} - usual - seldom
    gone = (usual - runs.keys()) | {one for one in seldom if not exists(one)}
    return sorted(missing | gone)
