"""A fork's work and settings: its parent's as the log has them, but for the flags."""

import os
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import asdict

from treadle.actors.plans import Plan
from treadle.actors.settings import Assignment, Fork
from treadle.actors.track.state import Track
from treadle.adapters.git.git import Git
from treadle.adapters.git.trees import Tree
from treadle.adapters.plans.loader import load_plan
from treadle.app.settings import config
from treadle.app.starting.preparation import Work, harness_of, task_of
from treadle.errors import TreadleError


def work(parent: Track, fork: Fork, flags: config.Layer, environment: Mapping[str, str]) -> Work:
    assignment, plan = parent.assignment, parent.plan
    task, folder = assignment.task, Path(assignment.repository, assignment.subfolder)
    if "plan" in flags:
        from_plan = plan and (plan.bundle or task == task_of(plan, folder))
        plan, its_task = read_plan(flags["plan"], assignment, fork, environment)
        task = its_task if from_plan or plan.bundle else task
    if "focus" in flags:
        task = harness_of(flags, folder, environment).focus(flags["focus"]).strip()
    return Work(task, plan)


def read_plan(
    typed: str, parent: Assignment, fork: Fork, environment: Mapping[str, str]
) -> tuple[Plan, str]:
    """The plan and its own task, from the tree in which the agent will be held to them."""
    here = Path(parent.repository, parent.subfolder)
    path = os.path.relpath(here / os.path.expanduser(typed), here)  # noqa: PTH111  Path's raises.
    tree = Tree(Git(Path(parent.repository), environment), fork.commit)
    with TemporaryDirectory() as scratch:
        root = Path(scratch, "tree").resolve()
        tree.check_out(tree.entries, Path(scratch), into=root)
        try:
            plan = load_plan(path, root / parent.subfolder, root)
            return plan, task_of(plan, root / parent.subfolder)
        except TreadleError as error:
            problem = str(error).replace(str(root), parent.repository)
            raise TreadleError(
                f"in the files as iteration {fork.iteration} of {fork.track} left them: {problem}"
            ) from None


def settings(parent: Track, work: Work, flags: config.Layer) -> config.Layer:
    """As flags of `run`. `treadle.toml` gives none, since an agent may have written it."""
    inherited = asdict(parent.settings)
    if "harness" in flags:
        del inherited["instructions"]
    if "advisory_gates" in flags and not (work.plan and work.plan.gates):
        raise TreadleError("--advisory-gates needs a plan that has gates. Leave it out.")
    if flags.keys() & {"plan", "advisory_gates"}:
        old = {gate.name for gate in parent.plan.gates} if parent.plan else set()
        inherited["checks"] = tuple(one for one in parent.settings.checks if one.name not in old)
    else:
        inherited["advisory_gates"] = True  # Any that it enforced are among its checks already.
    return config.overlay(inherited, flags)
