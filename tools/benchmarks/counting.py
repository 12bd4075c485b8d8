"""What counting adds to a round with 50,000 tests, and to the start of any Python or Node.js."""

import json
import resource
import shutil
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from tools.benchmarks.harness import TREADLE, Figure, Project, medians
from treadle.actors.counting import Comparison, count_tests
from treadle.adapters.runners import hooked_command, read_reports
from treadle.adapters.runners.interface import Invocation
from treadle.adapters.runners.lists import ListStore, combine
from treadle.text.redaction import Redactor

TESTS = 50_000

SUITE = f"""
import unittest
class Totals(unittest.TestCase): pass
for number in range({TESTS}):
    setattr(Totals, f"test_an_invoice_is_rounded_to_cents_{{number}}", lambda self: None)
"""

# Two whole runs of pytest differ by more than the hook costs. So this makes only the calls that
# the hook listens to, through pytest's own plugin manager.
PYTEST_CALLS = f"""
import time, types, _pytest.config
from _pytest.reports import TestReport
config = _pytest.config._prepareconfig([])
manager = config.pluginmanager
for name, plugin in manager.list_name_plugin():
    if plugin and not name.startswith("treadle"): manager.unregister(plugin)
config.hook.pytest_sessionstart(session=None)
item, call = types.SimpleNamespace(), types.SimpleNamespace(excinfo=None)
reports = [
    TestReport(f"tests/test_{{n // 100}}.py::test_an_invoice_is_rounded_to_cents[{{n}}]",
               None, {{}}, "passed", None, when)
    for n in range({TESTS}) for when in ("setup", "call", "teardown")
]
began = time.process_time()
for report in reports:
    config.hook.pytest_runtest_makereport(item=item, call=call)
    config.hook.pytest_runtest_logreport(report=report)
print(time.process_time() - began)
"""


def measure(scratch: Path) -> Iterator[Figure]:
    scratch = scratch.resolve()
    (scratch / "calls.py").write_text(PYTEST_CALLS)
    yield from round_figures(scratch)
    yield log_figure(scratch)
    for name, command in {"Python": f"{sys.executable} -c 0", "Node.js": "node -e 0"}.items():
        if shutil.which(command.split()[0]):
            yield start_figure(scratch, name, command)


def round_figures(scratch: Path) -> Iterator[Figure]:
    run = Invocation(f"{sys.executable} calls.py", scratch, scratch, scratch / "reports")

    def calls(argv: list[str]) -> float:
        return float(subprocess.check_output(argv, cwd=scratch))

    def hooked() -> float:
        shutil.rmtree(run.folder, ignore_errors=True)
        return calls(hooked_command(run))

    def count(start: str | None) -> tuple[float, str]:
        began, lists = time.process_time(), ListStore(scratch / "lists")
        now = combine(read_reports(run), Redactor(), lists.load(start) or ())
        tally = count_tests(lists.save(now), now, Comparison(None, start, start), lists.load)
        if tally.passed != TESTS:
            raise SystemExit(f"{tally.passed} tests were counted, not {TESTS}")
        return time.process_time() - began, tally.list_id

    without, with_hook = medians([lambda: calls(run.command.split()), hooked], rounds=3)
    hook, start = with_hook - without, count(None)[1]
    first, later = medians([lambda: count(None)[0], lambda: count(start)[0]], rounds=3)
    yield Figure("CPU of the hook in pytest", hook, "s")
    yield Figure("with the host's share, at the start", hook + first, "s", at_most=1)
    yield Figure("with the host's share, at a claim", hook + later, "s", at_most=1)


def log_figure(scratch: Path) -> Figure:
    project = Project(scratch, {"test_totals.py": SUITE, ".gitignore": "__pycache__\n"})
    agent = "echo done >notes; echo '<promise>COMPLETE</promise>'"
    check = f"{sys.executable} -m unittest -q"
    project.run(TREADLE, "run", "Write notes", "--agent-command", agent, "--check", check)
    with closing(sqlite3.connect(project.home / "log.db")) as database:
        events = [json.loads(data) for (data,) in database.execute("SELECT data FROM events")]
    log = json.dumps(events, separators=(",", ":"))
    if f'"passed":{TESTS}' not in log:
        raise SystemExit("the tests were not counted")
    return Figure("the whole log of a track with two rounds", len(log) / 1000, "kB", at_most=50)


def start_figure(scratch: Path, name: str, command: str, times: int = 20) -> Figure:
    run = Invocation("; ".join([command] * times), scratch, scratch, scratch / name)

    def seconds(argv: list[str]) -> float:
        began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(argv, check=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - began

    plain, hooked = ["/bin/sh", "-c", run.command], hooked_command(run)
    without, with_hook = medians([lambda: seconds(plain), lambda: seconds(hooked)])
    return Figure(f"CPU added to each start of {name}", (with_hook - without) / times * 1000, "ms")
