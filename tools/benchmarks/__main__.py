"""Runs the named benchmarks, or all of them. Exits 1 if one fails or a figure misses its goal."""

import argparse
import multiprocessing
import os
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

from tools.benchmarks import harness

BENCHMARKS = (
    "loop",
    "large",
    "status",
    "commands",
    "scaling",
    "events",
    "postgres",
    "plans",
    "parallel",
    "page",
    "review",
    "approval",
    "agents",
    "waiting",
    "start",
    "million",
    "parsers",
    "counting",
    "evidence",
)
MET, MISSED = 0, 3  # How a benchmark's process exits. An exception gives 1.


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument(
        "--rounds",
        type=int,
        default=harness.ROUNDS,
        metavar="N",
        help="timings behind a median, where each takes long (default: %(default)s)",
    )
    parser.add_argument(
        "--case",
        action="append",
        default=[],
        metavar="GLOB",
        help="of `commands`, `evidence` or `parallel`, only the cases so named. Repeatable",
    )
    options = parser.parse_intermixed_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is named {', '.join(sorted(unknown))}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    harness.ROUNDS, harness.CASES = options.rounds, options.case
    verdicts = {name: verdict(name) for name in options.names or BENCHMARKS}
    for word in dict.fromkeys(verdicts.values()):
        print(f"{word}: {', '.join(name for name in verdicts if verdicts[name] == word)}")
    return set(verdicts.values()) != {"met"}


def verdict(name: str) -> str:
    """Each has a process of its own, so that neither its failure nor its heap touches the next."""
    began = time.monotonic()
    process = multiprocessing.get_context("fork").Process(target=run, args=[name], name=name)
    process.start()
    process.join()
    word = {MET: "met", MISSED: "MISSED"}.get(process.exitcode, "FAILED")
    seconds, load = time.monotonic() - began, os.getloadavg()[0]
    print(f"  {word}, in {seconds:.0f} s, at a load average of {load:.1f}\n", flush=True)
    return word


def run(name: str) -> None:
    module = import_module(f"tools.benchmarks.{name}")
    print(f"{name}: {module.__doc__}", flush=True)
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        for figure in module.measure(Path(scratch)):
            print(f"  {figure}", flush=True)
            missed |= figure.missed
    sys.exit(MISSED if missed else MET)


sys.exit(main())
