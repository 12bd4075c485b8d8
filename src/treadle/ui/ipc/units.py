"""Having the system start the daemon at login: a systemd user unit, or a launchd agent."""

import os
import plistlib
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from treadle.adapters.home import Home
from treadle.app import daemon
from treadle.errors import TreadleError

# systemd takes no quote or backslash in a program's path, but any in an argument.
VIA_SHELL = ("/bin/sh", "-c", 'exec "$@"', "sh")

SYSTEMD_UNIT = """\
[Unit]
Description=Treadle's daemon

[Service]
ExecStart=:{command}
{environment}
# Agents outlive the daemon, and the next one adopts them.
KillMode=process
Restart=on-failure
RestartSec=2
# Another daemon is running already.
SuccessExitStatus={rival_won}

[Install]
WantedBy=default.target
"""


class Unit(NamedTuple):
    path: Path
    content: bytes
    enable: str
    """The command that starts it, now and at each login."""


def install(home: Home, flags: Sequence[str]) -> Unit:
    name = f"treadle-{home.fingerprint}" if os.environ.get("TREADLE_HOME") else "treadle"
    make = launchd_agent if sys.platform == "darwin" else systemd_unit
    unit = make(name, [*daemon.COMMAND, *flags], daemon.own_environment(home))
    try:
        unit.path.parent.mkdir(parents=True, exist_ok=True)
        unit.path.touch(0o600)
        unit.path.chmod(0o600)  # The log's URL, or a proxy's, may hold a password.
        unit.path.write_bytes(unit.content)
    except OSError as error:
        raise TreadleError(
            f"cannot write {unit.path}: {error.strerror}. Fix that, and try again."
        ) from error
    return unit


def systemd_unit(name: str, command: Sequence[str], environment: Mapping[str, str]) -> Unit:
    folder = Path(environment.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd/user"
    text = SYSTEMD_UNIT.format(
        command=" ".join([VIA_SHELL[0], *map(quoted, (*VIA_SHELL[1:], *command))]),
        environment="\n".join(f"Environment={quoted('='.join(v))}" for v in environment.items()),
        rival_won=daemon.RIVAL_WON,
    )
    enable = f"systemctl --user daemon-reload && systemctl --user enable --now {name}"
    return Unit(folder / f"{name}.service", os.fsencode(text), enable)


def quoted(word: str) -> str:
    """One word of a unit file, in which `%` would begin a specifier."""
    word = re.sub(r'["\\]', r"\\\g<0>", word).replace("%", "%%")
    return '"' + re.sub(r"[\x00-\x1f]", lambda control: f"\\x{ord(control[0]):02x}", word) + '"'


def launchd_agent(name: str, command: Sequence[str], environment: Mapping[str, str]) -> Unit:
    path = Path.home() / f"Library/LaunchAgents/{name}.plist"
    agent = {
        "Label": name,
        "ProgramArguments": [*command, "--exist-ok"],  # launchd takes only 0 for success.
        "EnvironmentVariables": dict(environment),
        "ProcessType": "Interactive",  # Any other throttles the CPU and disk of every agent.
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "AbandonProcessGroup": True,  # Agents outlive the daemon.
        "StandardErrorPath": str(Home(Path(environment["TREADLE_HOME"])).daemon_output),
    }
    enable = shlex.join(["launchctl", "bootstrap", f"gui/{os.getuid()}", str(path)])
    return Unit(path, plistlib.dumps(agent), enable)
