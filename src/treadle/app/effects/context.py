"""What the code that performs one track's effects has at hand."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path

import trio

from treadle.actors.agent import Containment
from treadle.actors.quota import LimitMet
from treadle.actors.settings import parent_of
from treadle.adapters.git.file_secrets import FileSecrets
from treadle.adapters.ports import first_port
from treadle.adapters.sandbox import SandboxPaths, contain, redirection_for
from treadle.engine.jobs.job import Job
from treadle.engine.jobs.keeper import lease_remaining
from treadle.engine.jobs.launcher import Launcher
from treadle.engine.jobs.output import JobOutput, Retention
from treadle.engine.jobs.spec import Spec
from treadle.text.excerpts import excerpt
from treadle.text.redaction import Redactor
from treadle.text.shorten import clip

LEASE_LOOK_SECONDS = 0.05  # The wait ends with the lease's renewal, or when the host gives up.
# Redaction sees this many times the text that is kept, so that a cut hides no secret from it.
REDACTION_MARGIN = 4

# Nobody is there to close an editor or a pager. A commit with no message is then refused at once.
UNATTENDED_GIT = {
    "GIT_EDITOR": "true",
    "GIT_SEQUENCE_EDITOR": "true",
    "GIT_PAGER": "cat",
    "GIT_TERMINAL_PROMPT": "0",
}

Quota = Callable[[str], LimitMet | None]
"""Gives the last usage limit that was met on an account."""


class EffectContext:
    def __init__(
        self,
        spool: Path,
        launcher: Launcher,
        environment: Mapping[str, str],
        sandbox_paths: SandboxPaths,
        quota: Quota = lambda _: None,
        lease: Path | None = None,
        is_over: Callable[[str], bool] = lambda _: False,
    ) -> None:
        """`is_over` says whether the track of this id has ended, so that its ports are free."""
        self.spool, self.home = spool, sandbox_paths.home
        self._place, self._is_over = sandbox_paths.workspace.name, is_over
        self._launcher = launcher
        self._sandbox_paths = sandbox_paths
        self.environment = dict(environment)  # `os.environ` decodes itself at each reading.
        self.quota = quota
        self._lease = lease
        self._retention = Retention(spool)
        self._secrets = FileSecrets(sandbox_paths.workspace, sandbox_paths.source, self.environment)
        spool.mkdir(parents=True, exist_ok=True)

    @property
    def redact(self) -> Redactor:
        return self._secrets.redactor

    @property
    def _parent_spool(self) -> Path:
        return self.spool.with_name(parent_of(self.spool.name))

    @property
    def setup_note(self) -> Path:
        """One item after another has the same worktree, so it is not in the spool of any."""
        return self._parent_spool / f"{self._place}.setup"

    def _port(self) -> int:
        whole = self._parent_spool
        place, memo = f"{whole.name}/{self._place}", whole / f"{self._place}.port"
        return first_port(
            self.home.ports, place, memo, lambda one: self._is_over(one.split("/")[0])
        )

    def job(self, name: str) -> Job:
        return Job(self.spool / name)

    async def launch(
        self, job: Job, spec: Spec, containment: Containment, state: Sequence[str] = ()
    ) -> None:
        """The one way to start an agent, a judge or a check. `state` is an agent's own folders."""
        if job.taken():
            return
        spec = replace(spec, env={**spec.env, "TREADLE_PORT": str(self._port())})
        spec = await trio.to_thread.run_sync(self._prepare, spec, containment, state)
        await self.launch_uncontained(job, spec)

    def _prepare(self, spec: Spec, containment: Containment, state: Sequence[str]) -> Spec:
        self._secrets.refresh()
        redirection = redirection_for(spec, self._sandbox_paths)
        spec = replace(spec, env={**spec.env, **UNATTENDED_GIT})
        return contain(spec, containment, self._sandbox_paths, state, redirection)

    async def launch_uncontained(self, job: Job, spec: Spec) -> None:
        """Start a program of Treadle's own, which nothing contains but the lease."""
        while self._lease and not lease_remaining(self._lease):  # noqa: ASYNC110
            await trio.sleep(LEASE_LOOK_SECONDS)
        await self._launcher.launch(job, replace(spec, lease=self._lease))
        self._retention.make_room_for(job.folder)  # While the program loads.

    def with_variables(self, **variables: str) -> "EffectContext":
        """The same context, with more in its environment."""
        context = copy(self)
        context.environment = {**self.environment, **variables}
        return context

    def in_checkout(self, checkout: Path, *, own_ports: bool = False) -> "EffectContext":
        """The same context, for jobs in another checkout."""
        context = copy(self)
        context._sandbox_paths = self._sandbox_paths._replace(workspace=checkout)
        context._place = checkout.name if own_ports else self._place
        return context

    def clean(self, text: str, limit: int) -> str:
        """Outside text, made fit to store."""
        return clip(self.redact(clip(text, REDACTION_MARGIN * limit)), limit)

    def excerpt(self, path: Path, limit: int) -> str:
        """What matters in a job's stdout or stderr, made fit to store. This blocks."""
        return self.redact(excerpt(JobOutput(path).blocks(), limit)).strip("\n")
