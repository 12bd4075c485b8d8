"""Turning a `run`, as it was typed, into all that a track records when it starts."""

import os
from collections.abc import Collection, Container, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from treadle.actors.checks import Check
from treadle.actors.plans import Handover, Plan
from treadle.actors.settings import Assignment, Fork, Settings
from treadle.actors.track.messages import Start
from treadle.adapters.checks.declarations import combine, patch
from treadle.adapters.git.git import Location
from treadle.adapters.git.repository import Repository
from treadle.adapters.home import Home
from treadle.adapters.plans.bundle import PROMPT, is_bundle_prompt, load_bundle
from treadle.adapters.plans.loader import load_plan
from treadle.app import worktrees
from treadle.app.authority import person
from treadle.app.settings import config
from treadle.app.starting import agent_choice, anywhere_tracks, extensions, portability, preflight
from treadle.app.starting.track_names import free_name, new_id
from treadle.errors import TreadleError
from treadle.interop.harness import Harness, load_harness


class Work(NamedTuple):
    """What a track is to do."""

    task: str
    plan: Plan | None = None
    handover: Handover | None = None


class Request(NamedTuple):
    task: str | None
    name: str | None
    flags: Mapping[str, Any]
    folder: Path
    environment: Mapping[str, str]
    work: Work | None = None
    """Given by a command that knows it. Otherwise it is found from the task and the settings."""
    configurable: Collection[str] | None = None
    """The only settings that `treadle.toml` may give, if it may not give them all."""
    branch: str | None = None
    """A name for its worktree's new branch. The flag `base` says where that starts."""
    base_branch: str | None = None
    """The local branch that `promote` merges into, if `base` does not tell."""
    fleet: str | None = None
    fork: Fork | None = None
    anywhere: bool = False
    push: bool = False
    """With `anywhere`. No file can give either."""
    by: str = person()
    """Who asks, and by which way in, for the log."""

    @property
    def source(self) -> str | None:
        """What stands for the task when it is not given as text. Unlike a file, it is fixed."""
        if self.task is not None:
            path = preflight.task_file(self.task, self.folder)
            return f"@{path}" if path else None
        plan, focus = self.flags.get("plan"), self.flags.get("focus")
        return (
            f"--focus {focus}"
            if focus
            else f"--plan {(self.folder / plan).resolve() if plan else ''}"
        )


def folder_named(typed: str, here: Path) -> Path:
    """Where a request starts, when it comes from no shell."""
    folder = here / os.path.expanduser(typed)  # noqa: PTH111  Path's raises for an unknown user.
    if not os.path.isdir(folder):  # noqa: PTH112  And for a name that is too long.
        raise TreadleError(f"{folder} is not a folder. Name one in a git repository.")
    return folder.resolve()


class Prepared(NamedTuple):
    start: Start
    warnings: tuple[str, ...]


def prepare(request: Request, location: Location, home: Home, taken: Container[str]) -> Prepared:
    folder, environment = location.root / location.subfolder, request.environment
    given = config.configured(folder, location.root, request.flags)
    if request.configurable is not None:
        given = {key: given[key] for key in given if key in (*request.configurable, *request.flags)}
    harness = harness_of(given, folder, environment)
    task, plan, handover = request.work or find_work(request, given, harness, location)

    gates = plan.gates if plan and not given.get("advisory_gates") else ()
    survey = extensions.find(location.root)
    settings = settings_from(given, harness, gates, folder, environment)
    settings = replace(settings, extensions=survey.fragments)

    name = request.name or free_name(
        Path(plan.path).stem if plan and not request.task else task, taken
    )
    assignment = Assignment(
        name=name,
        id=new_id(name),
        task=task,
        source=request.source,
        workspace=str(location.root),
        subfolder=location.subfolder,
        branch=location.branch,
        fleet=request.fleet,
        fork=request.fork,
        machine=home.machine,
    )
    start = Start(assignment, settings, plan, handover, by=request.by)
    warnings = harness.warnings + survey.warnings
    if given.get("worktree"):
        start, cautions = in_worktree(start, request, location, home, given.get("base", "HEAD"))
        return Prepared(start, warnings + cautions)
    worktrees.refuse_flags(request.flags)
    preflight.vet_checks(settings, plan, folder, environment)
    preflight.vet_tree(settings, location)
    return Prepared(start, warnings)


def harness_of(given: config.Layer, folder: Path, environment: Mapping[str, str]) -> Harness:
    return load_harness(given["harness"], folder, environment) if "harness" in given else Harness()


def settings_from(
    given: config.Layer,
    harness: Harness,
    gates: tuple[Check, ...],
    folder: Path,
    environment: Mapping[str, str],
    *demands: agent_choice.Demand,
) -> Settings:
    """With an agent that is installed, and can honour them and any further demands."""
    checks = combine(given.get("checks", ()), harness.checks, gates)
    settings = replace(
        Settings(instructions=harness.instructions),
        **{key: value for key, value in given.items() if key in Settings.__struct_fields__}
        | {"checks": patch(checks, given.get("sensor_overlay", {}), harness.focuses)},
    )
    if "agent" not in given:
        settings = agent_choice.with_agent(settings, environment)
    settings = agent_choice.with_blocked_tools(settings, environment)
    agent_choice.vet_agent(settings, folder, environment, *demands)
    return settings


def in_worktree(
    start: Start, request: Request, location: Location, home: Home, base: str
) -> Prepared:
    settings, environment = start.settings, request.environment
    repository = Repository(location.root / location.subfolder, environment)
    assignment = worktrees.move_out(
        start.assignment, home, repository, base, request.branch, request.base_branch
    )
    assert assignment.worktree
    if start.plan and not assignment.fork:  # A fork's contract comes from the log.
        worktrees.vet_plan(start.plan, repository, assignment.worktree)
    from_here = assignment.first_commit == repository.head().commit
    folder = repository.folder if from_here else None
    if settings.setup:
        preflight.vet_command("the set-up command", settings.setup, folder, environment)
    preflight.vet_checks(settings, start.plan, None if settings.setup else folder, environment)
    if not request.anywhere:  # Which has none of this machine's files.
        portability.vet(settings, repository, assignment.first_commit, environment)
    warnings = [
        f"--copy {glob} matches no ignored or untracked file in {repository.folder}."
        for glob in settings.copy
        if not repository.untracked([glob])
    ]
    if location.dirty and from_here:
        warnings.append(f"the uncommitted changes in {location.root} will not be in the worktree.")
    if request.anywhere:
        assignment = anywhere_tracks.offer(assignment, settings, repository, push=request.push)
        if settings.notify_webhook:
            warnings.append("the webhook's address stays here, so no other machine can post to it.")
    return Prepared(replace(start, assignment=assignment), tuple(warnings))


def find_work(
    request: Request, given: Mapping[str, Any], harness: Harness, location: Location
) -> Work:
    plan = find_plan(request, given, location.root / location.subfolder, location.root)
    return Work(find_task(request, given, harness, plan), plan)


def find_plan(request: Request, given: Mapping[str, Any], folder: Path, root: Path) -> Plan | None:
    if request.task and is_bundle_prompt(request.task):
        if "plan" in request.flags:
            raise TreadleError("a .ralph/ bundle has a plan of its own. Leave out --plan.")
        return load_bundle(folder)
    if "plan" in given:
        return load_plan(given["plan"], folder, root)
    if "advisory_gates" in request.flags:
        raise TreadleError("--advisory-gates needs a plan. Run @.ralph/prompt.md, or give --plan.")
    return None


def find_task(
    request: Request, given: Mapping[str, Any], harness: Harness, plan: Plan | None
) -> str:
    if request.task is not None:
        if "focus" in request.flags:
            raise TreadleError("--focus stands in place of a task. Give one or the other.")
        return preflight.read_task(request.task, request.folder)
    if "focus" in given:
        return harness.focus(given["focus"])
    if plan:
        return task_of(plan, request.folder)
    raise TreadleError("there is no task. Say what the agent is to do, or give --plan FILE.")


def task_of(plan: Plan, folder: Path) -> str:
    """For a track that is given a plan and no task."""
    if plan.bundle:
        return preflight.read_task(f"@{PROMPT}", folder)
    return f"Work through the plan in {plan.path}."
