"""The flags of `ynh agent run`, and the `run` that they stand for."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from treadle.actors.inbox import ItemKind
from treadle.adapters.git.git import locate
from treadle.adapters.home import Home
from treadle.app import worktrees
from treadle.app.commands import starts
from treadle.app.settings import config
from treadle.app.settings.options import (
    DELAY,
    OPTIONS,
    SWITCH,
    OptionSpec,
    ValueType,
    count,
    one_of,
)
from treadle.app.starting import preflight
from treadle.errors import TreadleError
from treadle.files import MAX_CHARACTERS
from treadle.interop.harness import load_harness
from treadle.interop.srt import srt_command
from treadle.interop.ynh_trajectory import SET_UP_ERROR, TrajectoryTranslator
from treadle.text.values import text
from treadle.ui.cli.common import cli_caller
from treadle.ui.cli.flags import flags_for, given
from treadle.ui.cli.output.terminal import warn

YNH_OPTIONS = (
    OptionSpec("backend", one_of("claude", "codex", "cursor", "claude-code"), "By default claude."),
    OptionSpec("max_turns", count(0), "The limit on act turns. 0 is the default."),
    OptionSpec("max_tokens", count(0), "The limit on the tokens of act turns. 0 is the default."),
    OptionSpec("max_wall", DELAY, "The limit on elapsed time, waits for approval included."),
    OptionSpec(
        "convergence_sensor", ValueType("NAME", text), "A check to run once the others pass."
    ),
    OptionSpec("auto_commit", SWITCH, "Commit everything after each act turn, before its checks."),
    OptionSpec("sandbox", one_of("none", "srt", "bwrap"), "What the agent and checks run in."),
)
REPLACED = {"worktree", "detach", *(option.key for option in YNH_OPTIONS)}


class YnhCommand(click.Command):
    """ynh gives one exit code to errors of usage and of set-up."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            warn(f"{error.format_message().rstrip('.')}. See `{ctx.command_path} --help`.")
            ctx.exit(SET_UP_ERROR)


@click.group()
def agent() -> None:
    """Stand in for ynh's loop driver.

    \b
    Example:
      treadle agent run --task "Make the tests pass" --check pytest --emit-jsonl -
    """


@agent.command(cls=YnhCommand)
@click.option("--task", metavar="TEXT|@FILE|-", help="The task. With -, all of stdin.")
@click.option("--emit-jsonl", metavar="FILE|-", help="Where to write the trajectory.")
@click.option(
    "--worktree",
    "folder",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=".",
    help="The folder to work in. It must exist, in a git repository.",
)
@click.option("--no-plan", is_flag=True, help="Skip the plan turn.")
@click.option("--interactive", is_flag=True, help="Wait for approval of the plan and of feedback.")
@click.option("--name", metavar="NAME", help="Name the track. By default, after the task.")
@click.option("--dry-run", is_flag=True, help="Print the first prompt and the limits, and stop.")
@click.option("--profile", hidden=True)
@flags_for([*YNH_OPTIONS, *(option for option in OPTIONS if option.key not in REPLACED)])
def run(emit_jsonl: str | None, dry_run: bool, profile: str | None, **flags: object) -> None:
    """Work until the checks pass, as `ynh agent run` does.

    It writes ynh's trajectory, obeys its control messages on stdin, and gives its exit codes.

    \b
    Example:
      treadle agent run --task "Make the tests pass" --check pytest --emit-jsonl -
    """
    typed: Mapping[str, Any] = given(flags)
    request = request_for(typed)
    if profile:  # A front end passes it unasked, and no profile can change a sensor.
        warn("--profile is ignored: a harness gives only its sensors, instructions and focuses.")
    if dry_run:
        from treadle.ui.cli.output.preview import show_preview

        return show_preview(starts.to_start_request(request))
    from treadle.ui.cli import ynh_driver
    from treadle.ui.cli.signals import Signals  # Only a host needs trio.

    caller = cli_caller()
    tracks = caller.tracks
    with ynh_driver.open_trajectory(emit_jsonl, typed["folder"]) as output:
        signals = Signals()  # Once there is a track, its trajectory must have an end.
        signals.interrupt_log_waits(tracks)
        done = starts.run(caller, request)
        for warning in done.warnings:
            warn(warning)
        name = done.status.name
        translator = TrajectoryTranslator(typed.get("harness"), gates_for(typed))
        host = ynh_driver.YnhDriver(
            tracks, name, translator, output, listening=typed.get("task") != "-"
        )
        sys.exit(host.run(signals, typed.get("max_wall")))


def gates_for(typed: Mapping[str, Any]) -> frozenset[ItemKind]:
    """Permission and feedback are only ever asked for under a setting that says to."""
    if typed["interactive"]:
        return frozenset(ItemKind)
    plan = [ItemKind.APPROACH] if typed.get("plan_first") else []
    return frozenset([ItemKind.PERMISSION, ItemKind.CORRECTION, *plan])


def request_for(typed: Mapping[str, Any]) -> starts.RunRequest:
    folder = typed["folder"]
    if not typed.keys() & {"task", "focus", "plan"}:
        raise TreadleError("there is no task. Give --task TEXT, --task @FILE or --focus NAME.")
    if typed["no_plan"] and typed.get("plan_first"):
        raise TreadleError("both --no-plan and --plan-first are given. Choose one.")
    flags = settings_for(typed)
    settings = config.configured(folder, locate(folder, os.environ).root, flags)
    if flags["loop"] == "converge" and not settings.keys() & {"checks", "harness"}:
        raise TreadleError("with no sensor, nothing can converge. Give --harness or --check.")
    if "agent" not in settings:
        flags["agent"] = "claude"
    if sensor := typed.get("convergence_sensor"):
        flags |= overlay_with_final_check(sensor, settings, folder)
    task, is_text = typed.get("task"), False
    if task == "-":
        task = task_from_stdin()
        is_text = task.startswith("@")
    elif task and (path := preflight.task_file(task, Path.cwd())):
        task = f"@{path}"
    name = typed.get("name")
    return starts.RunRequest(str(folder), dict(os.environ), task, name, flags, task_is_text=is_text)


def settings_for(typed: Mapping[str, Any]) -> dict[str, Any]:
    flags = {
        "loop": "ralph" if "plan" in typed else "converge",
        "plan_first": not typed["no_plan"],
        "interaction": "confirm" if typed["interactive"] else "auto",
        **{option.key: typed[option.key] for option in OPTIONS if option.key in typed},
        "free_approach": True,
        "commit_turns": typed.get("auto_commit", False),
        "auto_commit": False,
        "worktree": any(typed.get(key) for key in (*worktrees.FLAGS, "parallel", "pr")),
        "detach": False,
    }
    for limit in ("max_turns", "max_tokens"):
        if flags.get(limit) == 0:
            del flags[limit]
    if wall := typed.get("max_wall"):  # It then bounds a turn whose host has been killed, too.
        flags.setdefault("max_time", wall)
    backend = typed.get("backend", "").removesuffix("-code")
    if backend and flags.setdefault("agent", backend) != backend:
        raise TreadleError("--backend and --agent name different agents. Choose one.")
    if "harness" in flags and os.path.isdir(flags["harness"]):  # noqa: PTH112  (Path's raises.)
        flags["harness"] = str(Path(flags["harness"]).resolve())
    if flags.get("sandbox") == "srt":
        if "sandbox_command" in flags:
            raise TreadleError("both --sandbox srt and --sandbox-command are given. Choose one.")
        del flags["sandbox"]
        writable = flags.pop("sandbox_write", ())
        flags["sandbox_command"] = srt_command(Home.find(), writable, os.environ)
    return flags


def overlay_with_final_check(name: str, settings: config.Layer, folder: Path) -> config.Layer:
    checks = settings.get("checks", ())
    if "harness" in settings:
        checks += load_harness(settings["harness"], folder, os.environ).checks
    if all(check.name != name for check in checks):
        warn(f'--convergence-sensor is ignored: there is no check "{name}".')
        return {}
    overlay = settings.get("sensor_overlay", {})
    return {"sensor_overlay": {**overlay, name: {**overlay.get(name, {}), "role": "final"}}}


def task_from_stdin() -> str:
    task = sys.stdin.read(MAX_CHARACTERS + 1).removeprefix("\ufeff") if sys.stdin else ""
    if len(task) > MAX_CHARACTERS:
        raise TreadleError(f"the task has over {MAX_CHARACTERS:,} characters. Shorten it.")
    return task.replace("\r\n", "\n")
