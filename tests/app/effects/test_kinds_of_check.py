"""Reports and judges, with real git and processes. Running an effect again is adopting it."""

import os

import pytest
import trio
from msgspec.structs import replace

from tests.support.waiting import wait_until
from treadle.actors.agent import Agent
from treadle.actors.checks import Check, JudgePrompt, Reports
from treadle.actors.settings import Assignment, Settings
from treadle.actors.track.pending import Judge, RunCheck
from treadle.adapters.git.snapshots import Workspace
from treadle.adapters.home import Home
from treadle.adapters.sandbox import SandboxPaths
from treadle.app.effects.checks import run_check
from treadle.app.effects.context import EffectContext
from treadle.engine.jobs.launcher import open_launcher

PASSING = '<testsuite><testcase name="adds"/></testsuite>'
FAILING = '<testsuite><testcase name="adds"><failure/></testcase></testsuite>'
JUDGE = JudgePrompt("judge", "Is it tidy?")


class Bench:
    def __init__(self, project, context):
        self.project, self.context, self.count = project, context, 0

    def effect(self, source, timeout=60, **changes):
        """The first check of a new round."""
        self.count += 1
        self.project.git("add", "--all")
        key, tree = f"check-{self.count}", self.project.git("write-tree")
        settings = Settings(checks=(Check("all", Reports(("*.xml",))),), check_timeout=timeout)
        judge = Judge(Agent("command", "agent"), old_tree=None)
        return replace(RunCheck(key, Check("it", source), settings, tree, key, judge), **changes)

    async def run(self, effect):
        assignment = Assignment("fix", "fix-1", "Mend it", str(self.project.root))
        workspace = Workspace(assignment, self.context.spool / "git", self.context.environment)
        return await run_check(self.context, workspace, effect)

    async def result(self, source, **changes):
        return (await self.run(self.effect(source, **changes))).result

    async def abandon(self, effect, gate):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self.run, effect)
            await trio.to_thread.run_sync(self.project.reached, gate)
            nursery.cancel_scope.cancel()

    def write_later(self, name, content):
        """File times are coarse, so wait for one that is later than every other."""
        root = self.project.root
        latest = max(path.stat().st_ctime for path in root.iterdir())
        wait_until(
            lambda: (root / name).write_text(content) and (root / name).stat().st_mtime > latest
        )


@pytest.fixture
async def bench(project):
    async with open_launcher() as launcher:
        sandbox_paths = SandboxPaths(project.root, Home(project.home))
        yield Bench(
            project,
            EffectContext(project.home / "spool", launcher, project.environment, sandbox_paths),
        )


async def test_a_report_that_the_command_did_not_write_is_stale(bench, project):
    project.write({"out.xml": PASSING})
    result = await bench.result(Reports(("out.xml",), "true"))
    assert (result.passed, result.summary) == (False, "stale report")


async def test_each_glob_needs_a_report_and_the_command_must_succeed_too(bench):
    write = f"echo '{PASSING}' >out.xml"
    assert (await bench.result(Reports(("out.xml", "more.xml"), write))).summary == "no report"
    result = await bench.result(Reports(("out.xml",), f"{write}; echo crashed; exit 3"))
    assert (result.passed, result.output) == (False, "crashed")


async def test_a_report_written_while_no_host_was_there_is_fresh(bench, project):
    project.write({"leftover.xml": FAILING})
    effect = bench.effect(Reports(("*.xml",), f"gate busy; echo '{PASSING}' >out.xml"))
    await bench.abandon(effect, "busy")
    project.open("busy")
    await bench.context.job(effect.key).wait()
    assert (await bench.run(effect)).result.summary == "1 test passed"


async def test_a_report_without_a_command_is_stale_once_the_work_changes(bench, project):
    source = Reports(("out.xml",))
    project.write({"out.xml": PASSING})
    bench.write_later("another-report.xml", PASSING)
    assert (await bench.result(source)).passed

    os.utime(project.root / "out.xml", (2**32, 2**32))
    bench.write_later("README", "Changed.")
    assert "README has changed since" in (await bench.result(source)).output

    bench.write_later("out.xml", PASSING)
    assert (await bench.result(source)).passed
    (project.root / "README").unlink()
    assert (await bench.result(source)).summary == "stale report"


async def test_a_report_from_earlier_in_the_round_is_fresh_whatever_was_touched_since(bench):
    first = bench.effect(Reports(("out.xml",), f"sleep 0.05; echo '{PASSING}' >out.xml"))
    await bench.run(first)
    bench.write_later("README", "A project.\n")
    assert (await bench.result(Reports(("out.xml",)), first_check_key=first.key)).passed


@pytest.mark.parametrize(
    ("script", "summary", "output"),
    [
        ("echo Too long.; echo FAIL", "verdict FAIL", "Too long."),
        ('cat "$PROMPT"', "no verdict", "Is it tidy?"),
        ("echo PASS; echo No key. >&2; exit 1", "the judge failed", "No key."),
    ],
)
async def test_only_a_reply_that_ends_in_pass_is_a_pass(bench, project, script, summary, output):
    project.agent(script)
    result = await bench.result(JUDGE)
    assert (result.passed, result.summary) == (False, summary) and output in result.output


async def test_an_adopted_judge_is_not_asked_again_and_leaves_no_process(bench, project):
    project.agent("sleep 600 >/dev/null & gate busy; echo PASS")
    effect = bench.effect(JUDGE)
    await bench.abandon(effect, "busy")
    project.open("busy")
    assert (await bench.run(effect)).result.passed
    assert len(project.prompts()) == 1 and not project.processes()


async def test_a_judge_fails_at_its_timeout_and_is_only_cut_at_the_tracks(bench, project):
    project.agent("sleep 600")
    late = await bench.run(bench.effect(JUDGE, timeout=0.2))
    assert (late.result.summary, late.interrupted) == ("timed out after 0.2s", False)
    assert (await bench.run(bench.effect(JUDGE, seconds_left=0.2))).interrupted


async def test_a_judges_changes_are_undone_and_void_its_verdict_for_every_host(bench, project):
    project.agent("echo Mine. >README; touch extra; gate busy; echo PASS")
    effect = bench.effect(JUDGE)
    await bench.abandon(effect, "busy")
    project.open("busy")
    unrecorded, adopted = await bench.run(effect), await bench.run(effect)
    assert unrecorded == adopted and not adopted.result.passed
    assert project.git("status", "--porcelain") == ""
    ref = project.git("for-each-ref", "--format=%(refname)", "refs/treadle")
    assert ref in adopted.result.output and project.git("show", f"{ref}:README") == "Mine."


async def test_stopping_a_judge_puts_the_tree_back_too(bench, project):
    project.agent("rm README; gate busy")
    effect = bench.effect(JUDGE)
    await bench.abandon(effect, "busy")
    assert (await bench.run(replace(effect, interrupt=True))).interrupted
    assert (project.root / "README").exists() and not project.processes()


async def test_ignored_files_survive_a_judge_that_stops_ignoring_them(bench, project):
    project.commit({".gitignore": "local/\n", "local/settings": "Mine."})
    project.agent("rm .gitignore; touch extra; echo PASS")
    assert not (await bench.result(JUDGE)).passed
    assert (project.root / "local/settings").exists()
    assert project.git("status", "--porcelain") == ""
