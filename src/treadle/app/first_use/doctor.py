"""Finding out whether a track could run here. To examine something more, add a line to `PROBES`."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from treadle.actors.settings import Settings
from treadle.adapters import extensions
from treadle.adapters.agents.registry import PROGRAMS
from treadle.adapters.git import lfs
from treadle.adapters.git.git import GitError, locate, root_of
from treadle.adapters.git.remotes import Remote
from treadle.adapters.git.repository import Repository
from treadle.adapters.github import diagnosis
from treadle.adapters.github.addresses import chosen_repository, valid_name
from treadle.adapters.home import Home
from treadle.adapters.log import exists
from treadle.adapters.plans.loader import load_plan
from treadle.adapters.sandbox import SandboxPaths, vet_sandbox
from treadle.app.settings import config
from treadle.app.starting import preflight
from treadle.app.starting.start import harness_of, require_apart, with_agents
from treadle.app.tracks import Tracks
from treadle.errors import TreadleError
from treadle.text.redaction import Redactor
from treadle.text.shorten import counted, headline

VERSION_SECONDS = 15  # An agent written for Node can take several to start on a busy machine.
VERSION_BYTES = 4096  # Only the first line is shown.

State = Literal["ok", "note", "fault"]


class Diagnosis(Struct):
    subject: str
    state: State
    message: str
    """For a fault, what is wrong and then how to fix it."""


class ProbeContext(NamedTuple):
    folder: Path
    root: Path
    """The repository's, or else the folder."""
    environment: Mapping[str, str]
    github: str | None
    """OWNER/REPO, or "" for the remote's. With None, GitHub is asked nothing."""

    def given(self) -> config.Layer:
        """Settings that cannot be read are one fault, which no other probe should repeat."""
        with suppress(TreadleError):
            return config.configured(self.folder, self.root, {})
        return {}

    def settings(self) -> Settings:
        given = self.given()
        return Settings(**{key: given[key] for key in Settings.__struct_fields__ if key in given})


Findings = Iterator[tuple[State, str]]
Probe = Callable[[ProbeContext], Findings]
"""Says nothing of a feature that is not in use. A `TreadleError` that it raises is a fault."""


def examine(
    folder: Path, environment: Mapping[str, str], github: str | None = None
) -> list[Diagnosis]:
    place = ProbeContext(folder, root_of(folder, environment) or folder, environment, github)
    redact = Redactor(environment)

    def findings(subject: str) -> list[Diagnosis]:
        remarks = run_probe(PROBES[subject], place)
        return [Diagnosis(subject, state, redact(message)) for state, message in remarks]

    with ThreadPoolExecutor(len(PROBES)) as pool:
        return [finding for some in pool.map(findings, PROBES) for finding in some]


def run_probe(probe: Probe, place: ProbeContext) -> Findings:
    try:
        yield from probe(place)
    except TreadleError as error:
        yield "fault", str(error)
    except OSError as error:
        yield "fault", f"{error}. Check that path and its permissions."


def git(place: ProbeContext) -> Findings:
    path = shutil.which("git", path=place.environment.get("PATH"))
    if path is None:
        raise TreadleError("git was not found. Install it, or add it to PATH.")
    yield "ok", version(path, place.environment)
    location = locate(place.folder, place.environment)
    yield "ok", f"{location.root}, on {location.branch or 'no branch'}"
    preflight.vet_tree(place.settings(), location, place.environment)
    repository = Repository(location.root, place.environment)
    if repository.signs():
        repository.require_signer()
        yield "ok", "commits are signed"
    lfs.require_if_used(repository, "HEAD")


def state_folder(place: ProbeContext) -> Findings:
    home = Home.find()
    path = home.path
    nearest = next(folder for folder in (path, *path.parents) if os.path.lexists(folder))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise TreadleError(
            f"{nearest} is not a folder that you can write. "
            "Set TREADLE_HOME to a folder of your own."
        )
    require_apart(path, place.root)
    yield "ok", str(path) if nearest == path else f"{path}, which the first run will make"
    if home.work_has_space:
        yield (
            "note",
            "worktrees will have a space in their path, which breaks make and node-gyp. To avoid "
            f"that, make {home.work_link} a link to a private folder whose path has none.",
        )


def log(place: ProbeContext) -> Findings:
    home = Home.find()
    if exists(home.location):
        with Tracks.peek(home) as tracks:
            statuses, unreadable, _ = tracks.all()
        yield "ok", f"{home.location}, with {counted(len(statuses), 'track')}"
        yield from (("fault", str(error)) for error in unreadable)


def settings_files(place: ProbeContext) -> Findings:
    config.configured(place.folder, place.root, {})
    files = (config.user_file(), config.repository_file(place.folder, place.root))
    yield from (("ok", str(file)) for file in files if file)
    if not any(files):
        yield "note", f"there is no {config.FILE_NAME}. To write one: treadle init"


def checks(place: ProbeContext) -> Findings:
    given, every = place.given(), place.settings().checks
    every += harness_of(given, place.folder, place.environment).checks
    if "plan" in given:
        every += load_plan(given["plan"], place.folder, place.root).gates
    for command in filter(None, (check.command for check in every)):
        try:
            preflight.vet_command("the check", command, place.folder, place.environment)
            yield "ok", headline(command)
        except TreadleError as error:
            yield "fault", str(error)


def worktree(place: ProbeContext) -> Findings:
    """What would stop only a track with a worktree is a fault if the settings ask for one."""
    if not (place.root / ".git").exists():
        return
    settings, repository = place.settings(), Repository(place.folder, place.environment)
    state: State = "fault" if place.given().get("worktree") else "note"
    if commit := repository.commit(place.given().get("base", "HEAD")):
        for problem in preflight.worktree_problems(settings, repository, commit, place.environment):
            yield state, problem


def fragments(place: ProbeContext) -> Findings:
    found_fragments = extensions.find(place.root)
    yield from (("ok", fragment.source) for fragment in found_fragments.fragments)
    yield from (("fault", skipped.problem) for skipped in found_fragments.skipped)


def installed(program: str, place: ProbeContext) -> Findings:
    path = shutil.which(program, path=place.environment.get("PATH"))
    yield ("ok", version(path, place.environment)) if path else ("note", "not on PATH")


def chosen_agent(place: ProbeContext) -> Findings:
    settings = with_agents(place.settings(), place.given(), place.environment)
    preflight.vet_agent(settings, place.folder, place.environment)
    yield "ok", f"a track would use {settings.agent_command or settings.agent}"
    if settings.review:
        yield "ok", f"its work would be reviewed by {settings.reviewer or 'a fresh session'}"
    for warning in preflight.review_warnings(settings, place.given(), place.environment):
        yield "note", warning
    for warning in preflight.billing_warnings(settings, place.environment):
        yield "note", warning


def sandbox(place: ProbeContext) -> Findings:
    containment, home = place.settings().containment, Home.find()
    if containment.sandboxed:
        home.prepare()  # Only what exists can be hidden.
        vet_sandbox(containment, SandboxPaths(place.root, home), place.folder, place.environment)
        yield "ok", f"{containment.command or containment.sandbox} starts"


def github(place: ProbeContext) -> Findings:
    environment = place.environment
    if place.github is None:
        yield from diagnosis.offline(environment)
        return
    repository, name = Repository(place.root, environment), place.github
    try:
        remote = Remote.of(repository, repository.head().branch or "HEAD")
    except GitError:
        if not name:
            raise
        yield from diagnosis.online(repository, valid_name(name, "--github"), None)
    else:
        name = chosen_repository(name, remote.url, environment)
        yield from diagnosis.online(repository, name, remote)


def version(program: str, environment: Mapping[str, str]) -> str:
    advice = "Run that yourself to see why, or install it again."
    # A child that lingers would hold a pipe open.
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                [program, "--version"],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            status = process.wait(VERSION_SECONDS)
        except OSError as error:
            raise TreadleError(
                f"cannot run {program}: {error.strerror}. Install it again."
            ) from error
        except subprocess.TimeoutExpired as error:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            raise TreadleError(
                f"`{program} --version` did not end within {VERSION_SECONDS} s. {advice}"
            ) from error
        output.seek(0)
        said = headline(output.read(VERSION_BYTES).decode(errors="replace"))
    if status:
        raise TreadleError(f"`{program} --version` failed: {said or f'exit {status}'}. {advice}")
    return f"{said} ({program})"


PROBES: dict[str, Probe] = {
    "git": git,
    "state": state_folder,
    "log": log,
    "settings": settings_files,
    "checks": checks,
    "worktree": worktree,
    "extensions": fragments,
    **{name: partial(installed, program) for name, program in PROGRAMS.items()},
    "agent": chosen_agent,
    "sandbox": sandbox,
    "github": github,
}
