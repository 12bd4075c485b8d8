"""The commands, through each interface, on a small input and on three large ones."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path

from tools.benchmarks import harness, large, logs, page, parallel
from tools.benchmarks.daemon import Daemon
from tools.benchmarks.harness import TREADLE, Figure, Project, medians
from treadle.app.commands import finishing, history, inbox, tracks

NAME = "plan"  # Of a finished track with a branch, which each input has.
AGENT = 'cat >/dev/null; echo done >"$TREADLE_TRACK.txt"; echo "<promise>COMPLETE</promise>"'
RUN = "run", "Take one step.", "--agent-command", AGENT, "--check", "true", "--worktree"

READS = (
    *(("status",), ("summary",), ("inbox",), ("hosts",), ("gc", "--dry-run")),
    *((verb, NAME) for verb in ("status", "summary", "why", "log", "diff", "replay", "queue")),
    ("export", NAME, "--output", "../export.json"),
)
REQUESTS = (
    tracks.ListTracksRequest(),
    inbox.ListInboxRequest(),
    tracks.GetTrackRequest(NAME),
    history.SummaryRequest(NAME),
    history.WhyRequest(NAME),
    history.ReadEventsRequest(track=NAME),
    finishing.DiffRequest(NAME),
)
PAGES = "/", f"/tracks/{NAME}", f"/tracks/{NAME}/diff"
TOOLS = {"tracks": {}, "inbox": {}} | {
    tool: {"name": NAME} for tool in ("track", "summary", "why", "log")
}

Timings = dict[str, Callable[[], float]]


def with_track(project: Project) -> Project:
    project.run(TREADLE, *RUN, "--name", NAME)
    return project


def with_ended_tracks(scratch: Path, number: int) -> Project:
    project = Project(scratch, {})
    logs.fill(project, iterations=10, tracks=number)
    return with_track(project)


def with_plan(scratch: Path) -> Project:
    run = parallel.Run(scratch, parallel.Shape(100, 5, (0, 0)))
    run.treadle()
    return run.project


INPUTS: dict[str, Callable[[Path], Project]] = {
    "small": partial(with_ended_tracks, number=10),
    "tracks": partial(with_ended_tracks, number=2_000),
    "items": with_plan,
    "files": lambda scratch: with_track(large.repository(scratch)),
}


def measure(scratch: Path) -> Iterator[Figure]:
    for name in harness.chosen_cases(INPUTS, "input"):
        for label, seconds in measure_input(INPUTS[name](scratch)):
            yield Figure(f"{name}: {label}", 1000 * seconds, "ms")


def measure_input(project: Project) -> Iterator[tuple[str, float]]:
    for interface in (command_line, daemon, web, mcp):
        with ExitStack() as stack:
            timings = interface(project, stack)
            yield from zip(timings, medians(list(timings.values())), strict=True)


def command_line(project: Project, stack: ExitStack) -> Timings:
    """Each round also takes a new track through its life, so the order matters."""
    names: list[str] = []
    stack.callback(project.run, TREADLE, "daemon", "stop")  # `say` starts one.

    def begin() -> float:
        names.append(f"new-{len(names)}")
        return project.run(TREADLE, *RUN, "--name", names[-1])

    def act(verb: str, *flags: str) -> float:
        return project.run(TREADLE, verb, names[-1], *flags)

    floors = {
        "Python, importing click and msgspec": (sys.executable, "-c", "import click, msgspec"),
        "git status": ("git", "status"),
    }
    reads = {f"treadle {' '.join(argv[:2])}": (TREADLE, *argv) for argv in READS}
    return {label: partial(project.run, *argv) for label, argv in (floors | reads).items()} | {
        "treadle run --worktree": begin,
        "treadle promote": partial(act, "promote"),
        "treadle say": partial(act, "say", "Go on."),
        "treadle stop --now": partial(act, "stop", "--now"),
        "treadle rm": partial(act, "rm", "--force"),
    }


def daemon(project: Project, stack: ExitStack) -> Timings:
    running = stack.enter_context(Daemon.running(project))
    return {
        f"IPC {type(request).__struct_config__.tag}": timed(running.ask, request)
        for request in REQUESTS
    }


def web(project: Project, stack: ExitStack) -> Timings:
    client = page.served(stack, project)
    return {
        f"web {path}": timed(lambda at: client.get(at).raise_for_status(), path) for path in PAGES
    }


def mcp(project: Project, stack: ExitStack) -> Timings:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    server = subprocess.Popen([TREADLE, "mcp"], cwd=project.path, env=project.environment, **pipes)
    stack.enter_context(server)
    ids = count()

    def send(method: str, **fields: object) -> None:
        print(json.dumps({"jsonrpc": "2.0", "method": method, **fields}), file=server.stdin)

    def ask(method: str, **params: object) -> None:
        send(method, id=next(ids), params=params)
        reply = json.loads(server.stdout.readline())
        assert not reply["result"].get("isError"), reply

    client = {"name": "benchmark", "version": "1"}
    ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
    send("notifications/initialized")

    def call(tool: str) -> None:
        ask("tools/call", name=f"treadle_{tool}", arguments=TOOLS[tool])

    return {f"MCP {tool}": timed(call, tool) for tool in TOOLS}


def timed(function: Callable[..., object], *arguments: object) -> Callable[[], float]:
    def timing() -> float:
        began = time.perf_counter()
        function(*arguments)
        return time.perf_counter() - began

    return timing
