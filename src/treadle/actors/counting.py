"""What a check's test runners reported, and how that differs from earlier runs.

A run's whole list of tests can be huge, so it is kept in the spool. The log has a `Tally`: the
list's id, its totals, and the first names of each kind of difference.

A test's name has its parts joined by "::", with its file first if the runner gives that. A file or
suite that could not be loaded stands under its own name.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from typing import Literal

from treadle.engine.actor import Value

MAX_NAMES = 50  # Of each kind, so that a round adds little to the log.
MAX_NAME_LENGTH = 300

OutcomeOfTest = Literal["passed", "failed", "skipped", "aborted", "unrun"]
"""A test is aborted if code that is no test's had it skipped. It is unrun if the runner found it,
but stopped before its turn."""

Outcomes = Mapping[str, OutcomeOfTest]

Excuse = Literal["merged", "merged and edited", "allowed"]
"""Why a test may differ: its file came with a merge of the base, or the person has allowed it."""


class Names(Value, frozen=True):
    """Some tests: how many, and the first of their names."""

    count: int = 0
    names: tuple[str, ...] = ()

    @classmethod
    def of(cls, names: Iterable[str]) -> "Names":
        ordered = sorted(names)
        return cls(len(ordered), tuple(name[:MAX_NAME_LENGTH] for name in ordered[:MAX_NAMES]))

    def __bool__(self) -> bool:
        return self.count > 0

    def __add__(self, other: "Names") -> "Names":
        """Two checks may run the same test."""
        names = dict.fromkeys(self.names + other.names)
        twice = len(self.names) + len(other.names) - len(names)
        return Names(self.count + other.count - twice, tuple(names)[:MAX_NAMES])

    def __or__(self, other: "Names") -> "Names":
        """For two comparisons of one run, which mostly find the same tests."""
        names = tuple(dict.fromkeys(self.names + other.names))
        return Names(max(self.count, other.count, len(names)), names[:MAX_NAMES])


NONE = Names()


class Differences(Value, frozen=True):
    """From one run to a later one."""

    fixed: Names = NONE
    added: Names = NONE
    broken: Names = NONE
    missing: Names = NONE
    skipped: Names = NONE
    red_gone: Names = NONE
    """Those of `missing` and `skipped` that were failing."""
    allowed_missing: Names = NONE
    allowed_skipped: Names = NONE
    """The person has let the agent change their files, so these are only reported."""

    @property
    def gone(self) -> Names:
        return self.missing + self.skipped


class Tally(Value, frozen=True):
    list_id: str
    passed: int = 0
    failed: int = 0
    skipped: int = 0

    # At a claim.
    since_start: Differences = Differences()
    """With the old tests, it has those that pass there and did not run at the claim."""
    since_accepted: Differences = Differences()
    uncompared: bool = False
    """The start's list is lost, so only the totals can be compared."""
    flaky: Names = NONE
    """These failed in an earlier attempt on the same tree, and not in this one."""

    # When a claim's checks are run again, with the old tests or on the old code.
    fail_here: Names = NONE
    """With the old tests: they passed at the start. On the old code: they pass at the claim."""
    red_fail_here: Names = NONE
    """With the old tests: they did not pass at the start, and do not pass as they were written."""

    @property
    def ran(self) -> int:
        return self.passed + self.failed


class Comparison(Value, frozen=True):
    """Asks that a check's tests be counted. Each text but `merged` is an earlier list's id."""

    rerun: Literal["old_tests", "old_code"] | None = None
    start: str | None = None
    accepted: str | None = None
    claimed: str | None = None
    only: tuple[str, ...] = ()
    """If there are any, only the tests in these files need run."""
    merged: tuple[str, str] | None = None
    """Two trees. Their differences came with a merge of the base, and are not the agent's."""


def count_tests(
    list_id: str,
    now: Outcomes,
    wanted: Comparison,
    earlier: Callable[[str | None], Outcomes | None],
    excuse: Callable[[str], Excuse | None] = lambda name: None,
) -> Tally:
    """`earlier` gives the list with an id, or None if there is none or it has been lost."""
    outcomes = list(now.values())
    skipped = outcomes.count("skipped") + outcomes.count("aborted")
    totals = list_id, outcomes.count("passed"), outcomes.count("failed"), skipped
    start, claimed = earlier(wanted.start), earlier(wanted.claimed) or {}
    if wanted.rerun == "old_code":
        return Tally(*totals, fail_here=_fail_on_old_code(start or {}, claimed, now))
    if wanted.rerun == "old_tests":
        green, red = _fail_as_written(start or {}, claimed, now)
        is_lost = wanted.claimed and earlier(wanted.claimed) is None
        return Tally(
            *totals,
            since_start=Differences() if is_lost else _left_out(now, claimed, excuse),
            fail_here=Names.of(name for name in green if not excuse(name)),
            red_fail_here=Names.of(name for name in red if not excuse(name)),
        )
    since_start = since_accepted = _differences(start, now, excuse)
    if wanted.accepted != wanted.start:
        accepted = earlier(wanted.accepted)
        own = set(_LaterRun(start, accepted).new() if wanted.merged and start and accepted else ())

        def unless_own(name: str) -> Excuse | None:
            """No merge of the base takes away a test that the track has added."""
            return None if name in own and excuse(name) != "allowed" else excuse(name)

        since_accepted = _differences(accepted, now, unless_own)
    return Tally(*totals, since_start, since_accepted, bool(wanted.start) and start is None)


class MergedLists(Value, frozen=True):
    """The ids of one check's lists: on both sides of a merge, on their base, and on the merge."""

    base: str | None
    ours: str | None
    theirs: str | None
    merged: str | None


def lost_in_merge(lists: MergedLists, load: Callable[[str | None], Outcomes | None]) -> Names:
    """What passes on one side and not on the merge, unless the other side took that test away."""
    base, merged, lost = load(lists.base) or {}, load(lists.merged), set()
    sides = load(lists.ours) or {}, load(lists.theirs) or {}
    for side, other in (sides, sides[::-1]) if merged is not None else ():
        there = _LaterRun(base, other)
        for name, was, now in _LaterRun(side, merged or {}).unlike_before():
            taken_away = name in base and there.outcome(name) not in ("passed", "failed")
            if was == "passed" != now and not taken_away:
                lost.add(name)
    return Names.of(lost)


_KINDS: dict[tuple[str, str | None], str] = {
    ("failed", "passed"): "fixed",
    ("passed", "failed"): "broken",
    **{(was, now): "missing" for was in ("passed", "failed") for now in (None, "unrun")},
    **{(was, now): "skipped" for was in ("passed", "failed") for now in ("skipped", "aborted")},
    ("unrun", None): "missing",
    ("unrun", "aborted"): "skipped",
}
"""The kind of difference, by a test's outcome before and now. None is for a test that is absent."""


def _differences(
    before: Outcomes | None, now: Outcomes, excuse: Callable[[str], Excuse | None]
) -> Differences:
    if before is None:  # As for a final check, which does not run at the start.
        aborted = (name for name in now if now[name] == "aborted" and not excuse(name))
        return Differences(skipped=Names.of(aborted))
    later = _LaterRun(before, now)
    found: dict[str, list[str]] = defaultdict(list)
    for name, was, outcome in later.unlike_before():
        if not (kind := _KINDS.get((was, outcome))):
            continue
        if kind in ("missing", "skipped") and excuse(name) == "allowed":
            found[f"allowed_{kind}"].append(name)
        elif kind == "fixed" or outcome == "aborted" or not excuse(name):
            found[kind].append(name)
            found["red_gone"] += [name] * (was == "failed" and kind != "fixed")
    ran = (name for name in later.new() if now[name] in ("passed", "failed"))
    found["added"] = [name for name in ran if excuse(name) != "merged"]
    return Differences(**{kind: Names.of(names) for kind, names in found.items()})


def _left_out(
    old_tests: Outcomes, claimed: Outcomes, excuse: Callable[[str], Excuse | None]
) -> Differences:
    """This needs no list from the start, which a final check, a new one or a merged test lacks."""
    passing: Outcomes = {name: was for name, was in old_tests.items() if was == "passed"}
    found = _differences(passing, claimed, excuse)
    return Differences(missing=found.missing, skipped=found.skipped)


def _fail_as_written(
    start: Outcomes, claimed: Outcomes, now: Outcomes
) -> tuple[list[str], list[str]]:
    """What goes wrong only with the old tests: of what passed at the start, and of what did not."""
    here, at_claim = _LaterRun(start, now), _LaterRun(start, claimed)
    green: list[str] = []
    red: list[str] = []
    all_pass = now and "failed" not in now.values()
    for name, was in start.items():
        outcome, with_work = here.outcome(name), at_claim.outcome(name)
        if was == "passed" and outcome is None and all_pass:
            continue  # The old tests do not have it, as after a merge of the base or in a fork.
        if was in ("passed", "failed", "unrun") and outcome != "passed" == with_work:
            (green if was == "passed" else red).append(name)
        elif was not in ("passed", "failed") and outcome == "failed" != with_work:
            red.append(name)  # It had not run, so no roll call would miss it.
    # The start may not have come to these. If it ran every test, they are new cases of old ones.
    unseen = [name for name in here.new() if now[name] == "failed" != claimed.get(name)]
    all_ran = start and not {"failed", "unrun"}.intersection(start.values())
    return (green + unseen, red) if all_ran else (green, red + unseen)


def _fail_on_old_code(start: Outcomes, claimed: Outcomes, now: Outcomes) -> Names:
    """A new test fails too if its file cannot be loaded, as when it imports what is new."""
    here = _LaterRun(claimed, now)
    failing = [name for name in claimed if here.outcome(name) == "failed"]
    unloadable = (name for name in failing if name not in now and not here.was_renamed(name))
    return Names.of(
        {name for name in failing if claimed[name] == "passed"}
        - {name for name in unloadable if name in start}
    )


_INDEX = r"(?<=[A-Za-z_])\d+\b"  # As pytest numbers the rows of a table.
# A temporary path, an id, or any word with a digit in it, such as an address, a time or a seed.
_RANDOM = (
    r"/(?:tmp|var|private)/\S+|\b[0-9a-f]{8}(?:-[0-9a-f]{4,12}){4}"
    r"|(?<![A-Za-z0-9])[A-Za-z]*+\d[A-Za-z0-9]*+"
)
_VARYING = [re.compile(one) for one in (_INDEX, _RANDOM, rf"\[.*\]$|{_RANDOM}")]
"""What may differ between two names of one test, from the least to the most."""

_WORST_FIRST: tuple[OutcomeOfTest, ...] = ("failed", "aborted", "unrun", "passed", "skipped")


def _stem(varying: re.Pattern[str], name: str) -> str:
    file, separator, test = name.partition("::")
    return file + separator + varying.sub("#", test)


def _containers(name: str) -> list[str]:
    parts = name.split("::")
    return ["::".join(parts[:length]) for length in range(1, len(parts))]


class _LaterRun:
    """Finds each test of one run in a later one, though its name varies or its file is broken."""

    def __init__(self, before: Outcomes, now: Outcomes) -> None:
        self._before, self._now = before, now

    def unlike_before(self) -> Iterator[tuple[str, OutcomeOfTest, OutcomeOfTest | None]]:
        """A file that could not be loaded gives way to its tests, which count as red.

        If some of them pass, those that skip themselves are taken to have done so always.
        """
        for name, was in self._before.items() - self._now.items():
            if was == "failed" and name not in self._now and name in self._contents:
                tests = {test: self._now[test] for test in self._contents[name]}
                excused = "skipped" if "passed" in tests.values() else None
                yield from ((test, was, now) for test, now in tests.items() if now != excused)
            else:
                yield name, was, self.outcome(name)

    def outcome(self, name: str) -> OutcomeOfTest | None:
        if outcomes := {self._now[test] for test in self.tests_of(name)}:
            return next(one for one in _WORST_FIRST if one in outcomes)
        if self._before.get(name) == "failed" and name in self._suites:
            return "passed"  # Only its set-up had failed, and its tests speak for themselves.
        around = map(self._now.get, _containers(name))
        return next((outcome for outcome in around if outcome and outcome != "passed"), None)

    def tests_of(self, name: str) -> list[str]:
        if name in self._now:
            return [name]
        return [self._renamed[name]] if name in self._renamed else self._contents.get(name, [])

    def was_renamed(self, name: str) -> bool:
        return name in self._renamed

    def new(self) -> list[str]:
        """But for those in a file that could not be loaded before, and for such files."""
        found = self._unmatched - set(self._renamed.values())
        files = {file for name in self._gone for file in _containers(name)}
        return [name for name in found - files if self._before.keys().isdisjoint(_containers(name))]

    @cached_property
    def _unmatched(self) -> set[str]:
        return self._now.keys() - self._before.keys()

    @cached_property
    def _gone(self) -> set[str]:
        return self._before.keys() - self._now.keys()

    @cached_property
    def _suites(self) -> set[str]:
        return {container for name in self._now for container in _containers(name)}

    @cached_property
    def _contents(self) -> dict[str, list[str]]:
        contents = defaultdict(list)
        for name in self._unmatched:
            for container in _containers(name):
                contents[container].append(name)
        return contents

    @cached_property
    def _renamed(self) -> dict[str, str]:
        """The closest names are paired first. A passing test may also have moved."""
        pairs: dict[str, str] = {}
        for varying in _VARYING:
            self._pair(pairs, partial(_stem, varying), self._gone, _WORST_FIRST)
        passing = {name for name in self._gone if self._before[name] == "passed"}
        self._pair(pairs, lambda name: name.rpartition("::")[2], passing, ())
        return pairs

    def _pair(
        self,
        pairs: dict[str, str],
        key: Callable[[str], str],
        names: set[str],
        other_outcomes: Iterable[OutcomeOfTest],
    ) -> None:
        """Give each name a new one with the same key, and the same outcome if there is one."""
        gone = {name: key(name) for name in sorted(names - pairs.keys())}
        candidates = defaultdict(list)
        for name in sorted(self._unmatched - set(pairs.values())) if gone else ():
            candidates[key(name), self._now[name]].append(name)
        for outcome in (None, *other_outcomes):
            for name, stem in gone.items():
                if name not in pairs and (left := candidates[stem, outcome or self._before[name]]):
                    pairs[name] = left.pop()
