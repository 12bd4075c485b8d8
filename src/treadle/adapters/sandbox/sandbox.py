"""What a program is started with, once its track's containment has been applied."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from treadle.actors.agent import Containment
from treadle.adapters.git.remotes import without_push
from treadle.adapters.isolation.redirection import Redirection
from treadle.adapters.sandbox.paths import SandboxPaths
from treadle.adapters.sandbox.secrets import key_files, withhold
from treadle.engine.jobs.launcher import Spec
from treadle.errors import TreadleError
from treadle.text.excerpts import clip
from treadle.text.redaction import Redactor

PROBE_SECONDS = 60  # A wrapper may have a container or a virtual machine to start.
ERROR_CHARACTERS = 1_000
_REDIRECT = 'PATH=$1$PATH; while shift; [ "$1" != -- ]; do export "$1"; done; shift; exec "$@"'


def contain(
    spec: Spec,
    containment: Containment,
    sandbox_paths: SandboxPaths,
    state: Sequence[str] = (),
    redirection: Redirection | None = None,
) -> Spec:
    """`state` is the program's own folders. With bubblewrap, this blocks."""
    argv, environment = spec.argv, withhold(spec.env, containment.pass_env)
    if containment.no_push:
        environment = without_push(environment, containment.no_push)
    if redirection and containment.sandboxed:
        # The job can write these folders, so nothing outside the sandbox may run what is in them.
        settings = (f"{name}={value}" for name, value in redirection.variables.items())
        programs = "".join(f"{place}{os.pathsep}" for place in redirection.programs)
        argv = ["/bin/sh", "-c", _REDIRECT, "sandbox", programs, *settings, "--", *argv]
    elif redirection:
        path = os.pathsep.join([*redirection.programs, *os.get_exec_path(environment)])
        environment |= {**redirection.variables, "PATH": path}
    if containment.sandbox == "bwrap":
        from treadle.adapters.sandbox.bubblewrap import bwrap_command

        writable = (*state, *containment.writable)
        secrets = list(key_files(spec.env, containment.pass_env))
        argv = [
            *bwrap_command(sandbox_paths, Path(spec.cwd), writable, environment, secrets),
            *argv,
        ]
    if containment.command:
        argv = ["/bin/sh", "-c", f'{containment.command.strip()} "$@"', "sandbox", *argv]
        environment["TREADLE_WORKSPACE"] = str(sandbox_paths.workspace)
    return replace(spec, argv=argv, env=environment)


def vet_sandbox(
    containment: Containment,
    sandbox_paths: SandboxPaths,
    folder: Path,
    environment: Mapping[str, str],
) -> None:
    """Have a word echoed through the sandbox, since an agent is spoken to on its input."""
    if not containment.sandboxed:
        return
    word = os.urandom(8).hex()
    echo = Spec(["/bin/sh", "-c", "cat"], folder, environment, PROBE_SECONDS, word.encode())
    if problem := probe(contain(echo, containment, sandbox_paths), word):
        name, advice = (
            (f"`{containment.command}`", "It must run the command that follows it.")
            if containment.command
            else ("bwrap", "It needs Linux, with user namespaces allowed.")
        )
        problem = clip(Redactor(environment)(problem), ERROR_CHARACTERS).rstrip(".")
        raise TreadleError(f"the sandbox {name} cannot start: {problem}. {advice}")


def probe(spec: Spec, expected: str) -> str | None:
    try:
        done = subprocess.run(
            spec.argv,
            cwd=spec.cwd,
            env=spec.env,
            input=spec.stdin,
            capture_output=True,
            timeout=spec.seconds,
        )
    except subprocess.TimeoutExpired:
        return f"it did not finish in {PROBE_SECONDS} s"
    if done.returncode:
        return done.stderr.decode(errors="replace").strip() or f"exit {done.returncode}"
    return None if expected.encode() in done.stdout else "it does not pass on input and output"
