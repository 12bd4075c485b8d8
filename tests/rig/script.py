"""What the scripted model will answer and what it was asked, in files that a test and it share.

Each request that offers tools takes one step. Others, such as titles and probes, are told "ok".
A step is a dict of these keys:

    say       Text. It ends the turn, unless the step also calls a tool.
    shell     A command for whichever shell tool the request offers.
    tool      The name of a tool to call, offered or not.
    args      Arguments for `tool`, or more of them for `shell`.
    status    An HTTP error. `error` overrides fields of its body.
    headers   More response headers.
    stall     Seconds to wait before the rest of the step.
    cut       Drop the stream after its first event.
    usage     Tokens to report. The default is {"input": 100, "cached": 0, "output": 10}.
    times     How many requests the step serves. Each retry by an agent is a request.
"""

import json
import threading
from pathlib import Path

from tests.rig.requests import Json

KEYS = {"say", "shell", "tool", "args", "status", "error", "headers", "stall", "cut", "usage"}
LAST_STEP: Json = {"say": "(end of script)"}


class Script:
    def __init__(self, folder: Path) -> None:
        self._steps = folder / "steps.jsonl"
        self._log = folder / "requests.jsonl"
        self._taken = 0
        self._lock = threading.Lock()

    def add(self, step: Json) -> None:
        if unknown := step.keys() - KEYS - {"times"}:
            raise ValueError(f"unknown keys in a step: {sorted(unknown)}")
        for _ in range(step.get("times", 1)):
            append(self._steps, step)

    def take(self) -> Json:
        with self._lock:
            steps = read(self._steps)
            if self._taken == len(steps):
                return LAST_STEP
            self._taken += 1
            return steps[self._taken - 1]

    def record(self, request: Json) -> None:
        with self._lock:
            append(self._log, request)

    def requests(self) -> list[Json]:
        return read(self._log)


def append(path: Path, entry: Json) -> None:
    with path.open("a") as file:
        file.write(json.dumps(entry) + "\n")


def read(path: Path) -> list[Json]:
    """The complete lines: the other process may be writing the last one."""
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]
