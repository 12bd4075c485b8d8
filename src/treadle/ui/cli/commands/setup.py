"""The commands for a first use."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from treadle.app.first_use.doctor import Diagnosis, State, examine
from treadle.app.first_use.init import initialise
from treadle.ui.cli.flags import json_flag
from treadle.ui.cli.output.terminal import show, show_json, warn
from treadle.views.narration import Line, Tone

MARKS: dict[State, tuple[Tone, str]] = {
    "ok": ("good", "✓"),
    "note": ("quiet", "·"),
    "fault": ("bad", "✗"),
}


@click.command()
def init() -> None:
    """Write a short treadle.toml here, with the checks that this project seems to have.

    It never overwrites a file.

    \b
    Example:
      treadle init
    """
    path, checks, needs, warnings, offers_hook = initialise(Path.cwd(), os.environ)
    found = "with these checks:" if checks else "but found no checks. Add yours there."
    lines = (
        f"Wrote {path}, {found}",
        *(f"  {check}" for check in checks),
        *([f"A worktree gets a copy of: {', '.join(needs.copy)}"] if needs.copy else []),
        *([f"A worktree is set up with: {needs.setup}"] if needs.setup else []),
        *["To run your pre-commit hook as a check too, uncomment its line there."] * offers_hook,
        'Next: treadle doctor, then treadle run "TASK"',
    )
    show(Line("plain", line) for line in lines)
    for warning in warnings:
        warn(warning)


@click.command()
@click.option(
    "--github",
    is_flag=False,
    flag_value="",
    metavar="[OWNER/REPO]",
    help="Also ask GitHub what the credential may do there, by default in this branch's remote.",
)
@json_flag
def doctor(github: str | None, as_json: bool) -> None:
    """Check that a track could run here, and say how to fix each fault.

    It exits with 1 if there is a fault.

    \b
    Example:
      treadle doctor
    """
    findings = list(examine(Path.cwd(), os.environ, github))
    show_json(findings) if as_json else show(report(findings))
    sys.exit(int(any(finding.state == "fault" for finding in findings)))


def report(findings: Sequence[Diagnosis]) -> Iterator[Line]:
    width = max(len(finding.subject) for finding in findings)
    for finding in findings:
        tone, mark = MARKS[finding.state]
        label = f"{mark} {finding.subject:<{width}}  "
        yield Line(tone, label + finding.message.replace("\n", "\n" + " " * len(label)))
    faults = sum(finding.state == "fault" for finding in findings)
    yield Line("heading", f"{faults or 'No'} fault{'s' * (faults != 1)}.")
