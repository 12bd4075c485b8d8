"""Starting a track, from the options to the recorded `Start`.

`start_or_continue` and `build_start` give the order, and the numbered sections below follow it.
`run`, `ci`, `plan` and `fork` begin at `start_or_continue`, and a fleet and a repair-only track at
`build_start`. A watch, whose settings were prepared when it started, begins at
`start_in_workspace`.
"""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from treadle.actors.checks import Check
from treadle.actors.commit_messages import SAMPLE, style_of
from treadle.actors.plans import Plan
from treadle.actors.settings import Assignment, Push, RemoteRepository, Settings
from treadle.actors.track.messages import Start
from treadle.adapters import extensions
from treadle.adapters.checks.declarations import combine, patch
from treadle.adapters.git.checkpoints import shareable
from treadle.adapters.git.git import BRANCHES, Location, locate
from treadle.adapters.git.remotes import Remote
from treadle.adapters.git.repository import Repository
from treadle.adapters.home import Home
from treadle.adapters.plans.bundle import PROMPT, is_bundle_prompt, load_bundle
from treadle.adapters.plans.loader import load_plan
from treadle.adapters.plans.ticking import check_tickable
from treadle.app import environments, renames, worktrees
from treadle.app.authority import require_person, supervised
from treadle.app.occupancy import busy, occupant_of
from treadle.app.settings import config, reviewing
from treadle.app.settings.config import Layer
from treadle.app.starting import preflight
from treadle.app.starting.request import (
    StartRequest,
    StartResult,
    TrackWork,
    check_name,
    free_name,
    new_id,
    require_own_refs,
)
from treadle.app.starting.resume import continue_existing, existing_track
from treadle.app.tracks import Tracks
from treadle.engine.presence import locked
from treadle.errors import TreadleError
from treadle.interop.harness import Harness, load_harness


def start_or_continue(
    tracks: Tracks, request: StartRequest, key: str | None = None, *, only_new: bool = False
) -> StartResult:
    """Start a track, or find the one that this same command started before."""
    if request.name is not None:
        check_name(request.name)
    location = locate(request.folder, request.environment)
    renames.follow(tracks, location.root, request.environment)
    with locked(tracks.home.admission):
        if key and (
            name := next((n for n in tracks.names() if tracks.already_applied(n, key)), None)
        ):
            return StartResult(name, new=False)
        if track := existing_track(tracks, request, str(location.root)):
            if only_new:
                why = ", and only a person may resume it" * request.by_agent
                raise TreadleError(
                    f"the track {track.name} exists already{why}. For a new one, give another name."
                )
            return continue_existing(tracks, track, request, location, key)
        location = exclude_home(tracks.home, location, request)
        start, warnings = build_start(request, location, tracks.home, taken=tracks.names())
        record_start(tracks, start, request, key)
        return StartResult(start.assignment.name, new=True, warnings=warnings)


class PreparedTrack(NamedTuple):
    start: Start
    warnings: tuple[str, ...]


def build_start(
    request: StartRequest, location: Location, home: Home, taken: Collection[str]
) -> PreparedTrack:
    """The `Start` that a request stands for, if it could run. Nothing is recorded or made."""
    folder, environment = location.root / location.subfolder, request.environment
    options = options_for(request, location)
    if reviewing.names_reviewing_command(request.flags) and (request.by_agent or supervised(home)):
        options = {**options, config.PERSONAL: config.overlay({}, config.users_settings())}
    harness = harness_of(options, folder, environment)

    work = request.work or find_work(request, options, harness, location)
    plan = work.plan
    options = for_pull_request(for_parallel_items(options, request, plan), request, home)
    if plan and options.get("parallel"):
        check_tickable(plan, folder)

    gates = plan.gates if plan and not options.get("advisory_gates") else ()
    found = extensions.find(location.root)
    settings = settings_from(options, harness, gates, folder, environment)
    settings = replace(settings, extensions=found.fragments)

    title = Path(plan.path).stem if plan and not request.task else work.task
    name = request.name or free_name(title, taken)
    require_own_refs(name, taken, Repository(folder, environment))
    base = options.get("base", "HEAD") if options.get("worktree") else None
    start = start_in_workspace(request, location, home, name, work, settings, base)

    warnings = harness.warnings + found.warnings + run_preflight(start, request, location)
    warnings += preflight.review_warnings(settings, options, environment)
    warnings += preflight.billing_warnings(settings, environment)
    if request.anywhere and start.assignment.worktree:
        start = offer_anywhere(start, Repository(folder, environment), push=request.push)
    return PreparedTrack(start, warnings)


# 1. Options


def options_for(request: StartRequest, location: Location) -> config.Layer:
    """The flags, over the repository's `treadle.toml`, over the user's."""
    options = config.configured(location.root / location.subfolder, location.root, request.flags)
    if request.configurable is None:
        return options
    kept = {*request.configurable, *request.flags, config.PERSONAL}
    kept |= {"review"} if request.flags.get("reviewer") else set()
    return {**request.defaults, **{key: options[key] for key in options if key in kept}}


def harness_of(options: config.Layer, folder: Path, environment: Mapping[str, str]) -> Harness:
    """The ynh harness that `--harness` names, which may bring checks and instructions."""
    return (
        load_harness(options["harness"], folder, environment) if "harness" in options else Harness()
    )


# 2. The task and its plan


def find_work(
    request: StartRequest, options: Mapping[str, Any], harness: Harness, location: Location
) -> TrackWork:
    plan = find_plan(request, options, location.root / location.subfolder, location.root)
    return TrackWork(find_task(request, options, harness, plan), plan)


def find_plan(
    request: StartRequest, options: Mapping[str, Any], folder: Path, root: Path
) -> Plan | None:
    if request.task and not request.task_is_text and is_bundle_prompt(request.task):
        if "plan" in request.flags:
            raise TreadleError("a .ralph/ bundle has a plan of its own. Leave out --plan.")
        return load_bundle(folder)
    if "plan" in options:
        return load_plan(options["plan"], folder, root)
    if "advisory_gates" in request.flags:
        raise TreadleError("--advisory-gates needs a plan. Run @.ralph/prompt.md, or give --plan.")
    return None


def find_task(
    request: StartRequest, options: Mapping[str, Any], harness: Harness, plan: Plan | None
) -> str:
    if request.task is not None:
        if "focus" in request.flags:
            raise TreadleError("--focus stands in place of a task. Give one or the other.")
        if request.task_is_text:
            return preflight.usable_task(request.task)
        return preflight.read_task(request.task, request.folder)
    if "focus" in options:
        return harness.focus(options["focus"])
    if plan:
        return task_of(plan, request.folder)
    raise TreadleError("there is no task. Say what the agent is to do, or give --plan FILE.")


def task_of(plan: Plan, folder: Path) -> str:
    """For a track that is given a plan and no task."""
    if plan.bundle:
        return preflight.read_task(f"@{PROMPT}", folder)
    return f"Work through the plan in {plan.path}."


def for_parallel_items(
    options: config.Layer, request: StartRequest, plan: Plan | None
) -> config.Layer:
    """`--parallel` implies a worktree. A file's setting is left out where it cannot apply."""
    if not options.get("parallel"):
        return options
    if plan is None:
        obstacle = "a plan. Give --plan FILE"
    elif plan.bundle:
        obstacle = "a plan whose items Treadle assigns. The agent of a .ralph/ bundle picks its own"
    elif request.flags.get("worktree") is False:
        obstacle = "worktrees. Leave out --no-worktree"
    elif request.anywhere:
        obstacle = "one machine. Leave out --anywhere"
    else:
        return {**options, "worktree": True}
    if "parallel" in request.flags:
        raise TreadleError(f"--parallel needs {obstacle}.")
    return {key: value for key, value in options.items() if key != "parallel"}


def for_pull_request(options: config.Layer, request: StartRequest, home: Home) -> config.Layer:
    """`--pr` implies a worktree. A person's own file grants nothing to an agent's track."""
    if not options.get("pr"):
        return options
    if "pr" in request.flags:
        require_person(home, "start a track with --pr")
    if request.flags.get("worktree") is False:
        obstacle = "a branch of its own. Leave out --no-worktree"
    elif request.anywhere:
        obstacle = "one machine. Leave out --anywhere"
    elif request.fleet:
        obstacle = "one track. Choose a rival afterwards, and type: treadle pr NAME"
    elif "pr" not in request.flags and (request.by_agent or supervised(home)):
        obstacle = "a person"
    else:
        return {**options, "worktree": True}
    if "pr" in request.flags:
        raise TreadleError(f"--pr needs {obstacle}.")
    return {key: value for key, value in options.items() if key != "pr"}


# 3. Settings: the checks and the agent


def settings_from(
    options: config.Layer,
    harness: Harness,
    gates: tuple[Check, ...],
    folder: Path,
    environment: Mapping[str, str],
    *requirements: preflight.Requirement,
) -> Settings:
    """With an agent that is installed, and can honour them and any further requirements."""
    checks = combine(options.get("checks", ()), harness.checks, gates)
    settings = replace(
        Settings(instructions=harness.instructions),
        **{key: value for key, value in options.items() if key in Settings.__struct_fields__}
        | {"checks": patch(checks, options.get("sensor_overlay", {}), harness.focuses)},
    )
    settings = with_agents(settings, options, environment)
    preflight.vet_agent(settings, folder, environment, *requirements)
    return settings


def with_agents(settings: Settings, options: Layer, environment: Mapping[str, str]) -> Settings:
    """Choose the agent, its reviewer and its blocked tools, where the options leave that open."""
    if "agent" not in options:
        settings = preflight.with_agent(settings, environment)
    return preflight.with_blocked_tools(reviewing.with_review(settings, options), environment)


# 4. The workspace


def start_in_workspace(
    request: StartRequest,
    location: Location,
    home: Home,
    name: str,
    work: TrackWork,
    settings: Settings,
    base: str | None,
) -> Start:
    """Every new track is put together here. With a `base`, it gets a worktree from there."""
    assignment = Assignment(
        name=name,
        id=new_id(name),
        task=work.task,
        source=request.task_source,
        workspace=str(location.root),
        subfolder=location.subfolder,
        branch=location.branch,
        fleet=request.fleet,
        watch=request.watch,
        fork=request.fork,
        machine=home.machine,
    )
    repository = Repository(location.root / location.subfolder, request.environment)
    if base is not None or settings.auto_commit:
        style = style_of(repository.subjects(base or "HEAD", SAMPLE))
        assignment = replace(assignment, commit_style=style)
    if base is not None:
        assignment = worktrees.with_worktree(
            assignment, home, repository, base, request.branch, request.base_branch
        )
    return Start(assignment, settings, work.plan, work.handover, by=request.by)


def exclude_home(home: Home, location: Location, request: StartRequest) -> Location:
    if not home.path.is_relative_to(location.root):
        return location
    ignore_home(home.path, location.root)
    return locate(request.folder, request.environment)  # It may be clean now.


def ignore_home(home: Path, root: Path) -> None:
    """Keep the log out of snapshots and commits, as in a repository of dotfiles."""
    require_apart(home, root)
    (home / ".gitignore").write_text("*\n")


def require_apart(home: Path, root: Path | None) -> None:
    if home == root:
        raise TreadleError(f"TREADLE_HOME is the workspace {root}. Set it to a folder outside.")


# 5. Preflight


def run_preflight(start: Start, request: StartRequest, location: Location) -> tuple[str, ...]:
    """Refuse what could not work in this workspace, and return warnings about the rest."""
    assignment, settings, environment = start.assignment, start.settings, request.environment
    repository = Repository(location.root / location.subfolder, environment)
    if not assignment.worktree:
        worktrees.refuse_flags(request.flags)
        preflight.vet_checks(settings, start.plan, repository.folder, environment)
        preflight.vet_tree(settings, location, environment)
        return ()
    repository.require_signer()
    if start.plan and not assignment.fork:  # A fork's contract comes from the log.
        worktrees.vet_plan(start.plan, repository, assignment.worktree)
    from_here = assignment.first_commit == repository.head().commit
    folder = repository.folder if from_here else None
    if settings.setup:
        preflight.vet_command("the set-up command", settings.setup, folder, environment)
    preflight.vet_checks(settings, start.plan, None if settings.setup else folder, environment)
    if not request.anywhere:  # Which has none of this machine's files.
        preflight.vet_worktree(settings, repository, assignment.first_commit, environment)
    warnings = [
        f"--copy {glob} matches no ignored or untracked file in {repository.folder}."
        for glob in settings.copy
        if not repository.untracked([glob])
    ]
    if location.dirty and from_here:
        warnings.append(f"the uncommitted changes in {location.root} will not be in the worktree.")
    if settings.pr:
        warnings += preflight.vet_pull_request(assignment, environment)
    if request.anywhere and settings.notify_webhook:
        warnings.append("the webhook's address stays here, so no other machine can post to it.")
    return tuple(warnings)


# 6. The machine


def offer_anywhere(start: Start, repository: Repository, *, push: bool) -> Start:
    """For `run --anywhere`, once it is known that another machine could begin the track."""
    assignment = start.assignment
    assert assignment.worktree
    if start.settings.copy:
        raise TreadleError(
            "--copy takes files from this machine, which another would lack. "
            "Have --setup make them, or leave out --anywhere."
        )
    base = assignment.worktree.base
    remote = Remote.of(repository, assignment.worktree.base_branch or "HEAD")
    tips = remote.tips()
    if not remote.has(base, tips):
        raise TreadleError(
            f"the remote {remote.name} lacks the commit {base[:8]}, so no other machine could "
            "start from it. Push it, or choose another with --base."
        )
    if push and f"{BRANCHES}{assignment.branch}" in tips:
        raise TreadleError(
            f"the remote {remote.name} has a branch {assignment.branch} already. "
            "Choose another --name."
        )
    if push:
        remote.require_push(base)
    return for_any_machine(start, remote, "branch" if push else None)


def for_any_machine(
    start: Start, remote: Remote, push: Push | None, github: str | None = None
) -> Start:
    """The same track on no machine yet, for any daemon to claim."""
    repository = start.assignment.repository
    url = shareable(remote.url(), Path(repository))
    source = RemoteRepository(url, remote.name, repository, push, github)
    return replace(start, assignment=replace(start.assignment, anywhere=source, machine=None))


# 7. Recording


def record_start(tracks: Tracks, start: Start, request: StartRequest, key: str | None) -> None:
    """The caller has held the admission lock since it found the name free."""
    if occupant := occupant_of(tracks, start.assignment.workspace):
        raise busy(occupant)
    authorise_and_set_up(tracks.home, start, request)
    tracks.command(start.assignment.name, start, key)


def authorise_and_set_up(home: Home, start: Start, request: StartRequest) -> None:
    """Check the caller's authority, and set up this machine. A fleet records its rivals itself."""
    if flags := config.privileged(request.flags):
        require_person(home, f"start a track with {', '.join(flags)}")
    if request.anywhere:
        require_person(home, "start a track with --anywhere")
    set_up_host(home, start, request.environment)


def set_up_host(home: Home, start: Start, environment: Mapping[str, str]) -> None:
    """A sandbox that cannot start is an error, so none is ever left out."""
    preflight.try_sandbox(home, start.assignment, start.settings, environment)
    if start.settings.detach:
        environments.save(home, start.assignment, environment)
