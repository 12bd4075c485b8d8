"""Starting a watch: from what was typed to the terms that it records.

This blocks, and leaves it to the caller to start the daemon.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import trio
from msgspec.structs import replace

from treadle.actors.settings import Settings
from treadle.actors.watch.decide import set_interval
from treadle.actors.watch.events import Role, WatchTerms
from treadle.actors.watch.messages import StartWatch
from treadle.actors.watch.state import UNSTARTED, Watch
from treadle.adapters import extensions
from treadle.adapters.agents.dialect import Ability
from treadle.adapters.checks.declarations import combine
from treadle.adapters.git.git import locate
from treadle.adapters.git.remotes import Remote
from treadle.adapters.git.repository import Repository
from treadle.adapters.github.addresses import (
    chosen_repository,
    name_in,
    server_of,
)
from treadle.adapters.github.pushing import fork_at, merge_problem, push_problem
from treadle.adapters.github.repositories import connect
from treadle.adapters.home import Home
from treadle.adapters.notify import webhooks
from treadle.adapters.sandbox import SandboxPaths, vet_sandbox
from treadle.app import environments, watch_clones
from treadle.app.settings import config
from treadle.app.starting import preflight
from treadle.app.starting.start import harness_of, settings_from
from treadle.app.watches.commands import Watches
from treadle.app.watches.identities import acting_as
from treadle.app.watches.options import DECIDED
from treadle.engine.presence import locked
from treadle.errors import TreadleError
from treadle.interop import squad

TYPICAL_BRANCH = "treadle/issue-1"  # A rule for the issues' branches would match this one.
TOKEN_COUNTS = Ability.TOKENS, "--daily-tokens", "Use --daily-tracks"


class WatchRequest(NamedTuple):
    asked: Mapping[str, Any]
    """The options of `TERMS` that were given."""
    flags: config.Layer
    """Those of `run`."""
    folder: Path
    environment: Mapping[str, str]


def start_watch(
    watches: Watches, request: WatchRequest, key: str | None, *, only_new: bool, by: str
) -> tuple[Watch, tuple[str, ...]]:
    """Give the watch, and any warnings. One that exists takes the new terms and environment."""
    home, every = watches.tracks.home, request.asked.get("every")
    if every is not None:
        set_interval(UNSTARTED, every)  # A refusal must come before the environment is replaced.
    terms, warnings = build_terms(home, request)
    name = terms.name
    with locked(home.admission):
        if only_new and name in watches:
            raise TreadleError(
                f"{terms.github} has a watch already, and only a person may change its terms. "
                'To wake it, tell it "go".'
            )
        environments.save_watch(home, name, request.environment)
        if watches.tracks.leases and name in watches:
            terms = watch_clones.with_known_webhook(home, terms, watches.get(name).terms)
        watch_clones.register(home, name, terms)
        watches.command(name, StartWatch(terms, every, by), key)
    return watches.get(name), warnings


def build_terms(home: Home, request: WatchRequest) -> tuple[WatchTerms, tuple[str, ...]]:
    """The terms, once all that they need is known to work, and any warnings."""
    asked, flags, folder, environment = request
    refuse_conflicts(request)
    location = locate(folder, environment)
    root = location.root
    given = {**config.configured(folder, root, flags), "detach": True}
    given.pop("parallel", None)  # A file's value is for plans.
    harness, found_fragments = harness_of(given, folder, environment), extensions.find(root)
    team, remarks = squad.read(root) if squad.serves(asked.get("label", "")) else ({}, ())
    needs = [TOKEN_COUNTS] if "daily_tokens" in asked else []

    def settings_for(role: config.Layer) -> Settings:
        own = {key: role[key] for key in role.keys() - {"instructions", "leads"}}
        if "checks" in own:  # A file cannot take away what the person typed.
            own["checks"] = combine(flags.get("checks", ()), own["checks"])
        settings = settings_from(config.overlay(given, own), harness, (), root, environment, *needs)
        preflight.vet_checks(settings, None, None if settings.setup else root, environment)
        instructions = "\n\n".join(filter(None, (settings.instructions, role.get("instructions"))))
        url = settings.notify_webhook
        return replace(
            settings,
            instructions=instructions,
            extensions=found_fragments.fragments,
            notify_webhook=url and webhooks.keep(home, url),
        )

    settings, tables, roles = settings_for({}), given.get("roles", {}), []
    for name in team | tables:
        role = {**team.get(name, {}), **tables.get(name, {})}
        with naming_role(name):
            traits = {key: role[key] for key in role.keys() & {"keywords", "app", "leads"}}
            roles.append(Role(name, settings_for(role), **traits))
    if settings.setup:
        preflight.vet_command("the set-up command", settings.setup, root, environment)
    repository = Repository(root, environment)
    repository.require_signer()
    remote = Remote.of(repository, location.branch or "HEAD")
    github = chosen_repository(asked.get("github"), remote.url, environment)
    terms = WatchTerms(
        github,
        str(root),
        remote.name,
        given.get("base", "").removeprefix(f"{remote.name}/"),
        settings,
        tuple(roles),
        can_sandbox=can_sandbox(settings, SandboxPaths(root, home), environment),
        **{key: asked[key] for key in asked.keys() - {"every", "github"}},
    )
    warnings = [*harness.warnings, *found_fragments.warnings, *remarks]
    everyone = (settings, *(role.settings for role in roles))
    billed = (preflight.billing_warnings(each, environment) for each in everyone)
    warnings += dict.fromkeys(warning for some in billed for warning in some)
    if location.subfolder:
        warnings.append(f"a watch's agents and checks run at the top of the repository, {root}.")
    terms, cautions = trio.run(confirm_with_github, terms, environment)
    return terms, (*warnings, *cautions)


def refuse_conflicts(request: WatchRequest) -> None:
    why = "each issue is a task, in a worktree and with the daemon"
    config.refuse(request.flags, DECIDED, f"be chosen for a watch: {why}")
    if "quiet_hours" in request.asked and "zone" not in request.asked:
        raise TreadleError("--quiet-hours needs a time zone, such as --time-zone Europe/Berlin.")


def can_sandbox(
    settings: Settings, sandbox_paths: SandboxPaths, environment: Mapping[str, str]
) -> bool:
    """One that is asked for must work. Otherwise it matters only for a stranger's issue."""
    required = settings.containment.sandboxed
    boxed = settings if required else replace(settings, sandbox="bwrap")
    try:
        vet_sandbox(boxed.containment, sandbox_paths, sandbox_paths.workspace, environment)
    except TreadleError:
        if required:
            raise
        return False
    return True


async def confirm_with_github(
    terms: WatchTerms, environment: Mapping[str, str]
) -> tuple[WatchTerms, tuple[str, ...]]:
    """With the base branch settled, if GitHub allows each identity what the terms ask of it."""
    git = Repository(Path(terms.repository), environment)
    github = await connect(environment, terms.github)
    default = (await github.facts()).default_branch
    terms = await with_fork(terms, git)
    terms = replace(
        terms, base_branch=terms.base_branch.removeprefix(f"{terms.remote}/") or default
    )
    if await github.tip(terms.base_branch) is None:
        raise TreadleError(
            f'{terms.github} has no branch "{terms.base_branch}". '
            "Push it, or correct --base or treadle.toml."
        )
    warnings = [await vet_push(terms, git), await merge_problem(github, git, terms.base_branch)]
    for role in terms.roles:
        if role.app:
            with naming_role(role.name):
                as_role = Repository(git.folder, acting_as(role.app, environment))
                warnings.append(await vet_push(terms, as_role))
    return terms, tuple(dict.fromkeys(filter(None, warnings)))


async def with_fork(terms: WatchTerms, git: Repository) -> WatchTerms:
    """If the remote that git pushes to is a fork, the base branch comes from another."""
    if not (fork := await fork_at(Remote(git, terms.remote), terms.github, git.environment)):
        return terms
    server = server_of(git.environment)
    for remote in Remote.every(git):
        if (name_in(remote.url(), server) or "").lower() == terms.name:
            return replace(terms, remote=remote.name, fork=fork, fork_remote=terms.remote)
    raise TreadleError(
        f"{terms.remote} is a fork of {terms.github}, for which there is no remote. "
        f"Add one: git remote add upstream {server.web}/{terms.github}.git"
    )


async def vet_push(terms: WatchTerms, git: Repository) -> str:
    """A push that could not work is an error with `--push`. Otherwise this gives a warning."""
    github = await connect(git.environment, terms.push_github)
    base, remote = terms.base_branch, terms.push_remote
    problem = await push_problem(github, git, remote, base, TYPICAL_BRANCH, new=True)
    if problem and terms.push:
        raise TreadleError(f"{problem}\nOr leave out --push, and push each branch yourself.")
    return problem and f"approving a branch will not push it: {problem}"


@contextmanager
def naming_role(role: str) -> Iterator[None]:
    try:
        yield
    except TreadleError as error:
        raise TreadleError(f'the role "{role}": {error}') from error
