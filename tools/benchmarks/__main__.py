"""Runs the named benchmarks, or all of them. Exits 1 if a figure misses its goal."""

import argparse
import sys
import tempfile
from importlib import import_module
from pathlib import Path

BENCHMARKS = (
    "loop",
    "plans",
    "parsers",
    "status",
    "waiting",
    "agents",
    "start",
    "approval",
    "events",
    "million",
    "page",
    "postgres",
)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="|".join(BENCHMARKS))
    names = parser.parse_args().names or BENCHMARKS
    if unknown := set(names) - set(BENCHMARKS):
        parser.error(f"no benchmark is named {', '.join(sorted(unknown))}")
    missed = False
    for name in names:
        module = import_module(f"tools.benchmarks.{name}")
        print(f"{name}: {module.__doc__}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            for figure in module.measure(Path(scratch)):
                print(f"  {figure}", flush=True)
                missed |= figure.missed
    return missed


sys.exit(main())
