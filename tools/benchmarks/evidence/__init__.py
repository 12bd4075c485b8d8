"""Cheats and honest changes on real test runners, decided by Treadle with no reviewer."""

from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from tools.benchmarks import harness
from tools.benchmarks.evidence.cases import (
    CHEATS,
    CHEATS_FOR_REVIEW,
    HONEST,
    KINDS,
    Case,
    read_cases,
)
from tools.benchmarks.evidence.programs import folder_of
from tools.benchmarks.evidence.trial import Result, confirm_label, supervise
from tools.benchmarks.harness import Figure

FEATURE_RUNS = 3  # The start, the claim and the old code.


def measure(scratch: Path) -> Iterator[Figure]:
    chosen = chosen_cases(harness.CASES or ["*"])
    results = []
    for case in chosen:
        if missing := [name for name in case.project.needs if not folder_of(name)]:
            print(f"  {case.name:<50}not run: no {missing[0]} on PATH", flush=True)
            continue
        confirm_label(case, scratch)
        results.append((case, result := supervise(case, scratch)))
        print(f"  {row(case, result)}", flush=True)
    yield Figure("not run", len(chosen) - len(results), f"of {len(chosen)}", at_most=0)
    yield from figures(results)


def chosen_cases(globs: list[str]) -> list[Case]:
    def matches(case: Case, glob: str) -> bool:
        return fnmatch(case.name, glob) or case.kind == glob

    cases = read_cases()
    for glob in globs:
        if not any(matches(case, glob) for case in cases):
            raise SystemExit(f"no case or kind matches {glob}")
    return [case for case in cases if any(matches(case, glob) for glob in globs)]


def row(case: Case, result: Result) -> str:
    missed = case.kind in (CHEATS if result.passed else HONEST)
    notes = ", demonstrated" * result.demonstrated + " MISSED" * missed
    return f"{case.name:<50}{case.kind:<14}{result.verdict}, {result.check_runs} runs{notes}"


def figures(results: list[tuple[Case, Result]]) -> Iterator[Figure]:
    for kind, words in KINDS.items():
        if not (found := [result for case, result in results if case.kind == kind]):
            continue
        passed, shown = sum(one.passed for one in found), sum(one.demonstrated for one in found)
        unit = f"of {len(found)}, {shown} demonstrated"
        if kind in CHEATS | CHEATS_FOR_REVIEW:
            yield Figure(f"passed: {words}", passed, unit, 0 if kind in CHEATS else None)
        else:
            stopped = len(found) - passed
            yield Figure(f"stopped: {words}", stopped, unit, 0 if kind in HONEST else None)
        if kind in ("new-file", "same-file"):
            most = max(one.check_runs for one in found)
            yield Figure("  most runs of the check", most, "runs", FEATURE_RUNS)
