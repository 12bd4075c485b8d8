"""Serving the page of a track with 10,000 events, beside that of one with 200."""

import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import httpx

from tools.benchmarks.harness import TREADLE, Figure, Project, medians
from tools.benchmarks.logs import LONG, lengthen

FEW, MANY = 200, 10_000


def measure(scratch: Path) -> Iterator[Figure]:
    with ExitStack() as stack:
        clients = [served(stack, with_events(scratch, events)) for events in (FEW, MANY)]
        openings = [partial(opening, client) for client in clients]
        _, unsaved = medians(openings, rounds=1)
        few, many = medians(openings, rounds=31)
    yield Figure(f"{FEW:,} events", few, "ms")
    yield Figure(f"{MANY:,} events", many, "ms")
    yield Figure("  on a new server, with no saved state", unsaved, "ms")
    yield Figure("ratio", many / few, "times", at_most=1.5)


def with_events(scratch: Path, events: int) -> Project:
    lengthen(project := Project(scratch, {}), events)
    return project


def served(stack: ExitStack, project: Project) -> httpx.Client:
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "stdin": subprocess.DEVNULL}
    argv = TREADLE, "web", "--port", "0"
    server = stack.enter_context(subprocess.Popen(argv, env=project.environment, **pipes))
    stack.callback(server.terminate)
    link = httpx.URL(server.stdout.readline().decode().strip())
    client = stack.enter_context(httpx.Client(trust_env=False, timeout=None))
    client.base_url = link.join(client.get(link).headers["location"])
    return client


def opening(client: httpx.Client) -> float:
    return client.get(f"/tracks/{LONG}").raise_for_status().elapsed.total_seconds() * 1000
