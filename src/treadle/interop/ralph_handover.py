"""Reading `.ralph/loop.md`, in which another tool keeps its loop. It is never written to."""

import json
import re
from base64 import b64decode
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from treadle.actors.plans import BundleState, Handover, Plan, PlanItem, PlanProgress
from treadle.actors.track.plan_rules import ticks_of
from treadle.adapters.plans import bundle
from treadle.errors import TreadleError
from treadle.files import read_text

LOOP_FILE = ".ralph/loop.md"

# How long that tool itself takes an owner for alive: after a heartbeat or, in files from before
# it had heartbeats, after a write to the session's file.
HEARTBEAT_SECONDS = 60
SESSION_SECONDS = 30 * 60

BETWEEN_ITERATIONS = ("max_iterations", "interrupted")
"""After these stops, the snapshot may be from before work that has been accepted."""

_FENCE = "---"
_RAW_WINDOWS_PATH = re.compile(r'"[A-Za-z]:\\(?!\\).*"')
_SURROGATE = re.compile(r"[\ud800-\udfff]")

T = TypeVar("T")


class LoopFile:
    """A header of `key: value` lines between two `---` lines, and then the task."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._values: dict[str, object] = {}
        self._lines: dict[str, int] = {}
        lines = read_text(path).split("\n")
        filled = ((number, line.rstrip()) for number, line in enumerate(lines, 1) if line.strip())
        opened, first = next(filled, (1, ""))
        if first != _FENCE:
            raise self._fault(opened, f'the file must begin with a line "{_FENCE}"')
        for number, line in filled:
            if line == _FENCE:
                break
            self._take(number, line)
        else:
            raise self._fault(opened, f'no line "{_FENCE}" closes the header that opens here')
        self.task = "\n".join(lines[number:]).strip()
        if not self.task:
            raise self._fault(number, "the task must follow this line")
        for key in ("iteration", "max_iterations"):
            if self.get(key, int) < 1:
                raise self._fault(self._lines.get(key, number), f'"{key}" must be 1 or more')

    def _take(self, number: int, line: str) -> None:
        key, colon, value = line.partition(":")
        key = key.strip().lower()
        if not colon:
            raise self._fault(number, f'this is neither "key: value" nor the closing "{_FENCE}"')
        if key in self._lines:
            raise self._fault(number, f'"{key}" was given on line {self._lines[key]} already')
        scalar = _scalar(key, value.strip())
        if isinstance(scalar, str) and _SURROGATE.search(scalar):
            raise self._fault(number, f'"{key}" holds an escape for half a character')
        self._values[key], self._lines[key] = scalar, number

    def _fault(self, line: int, what: str) -> TreadleError:
        return TreadleError(f"{self.path}, line {line}: {what}. Fix it, or use `treadle run`.")

    def get(self, key: str, kind: type[T]) -> T:
        """A value that is missing or of another type is false, 0 or empty."""
        value = self._values.get(key)
        return value if type(value) is kind else kind()

    @property
    def token(self) -> str:
        return self.get("loop_token", str) or self.get("started_at", str) + self.task

    @property
    def complete(self) -> bool:
        return self._stop_reason == "complete"

    @property
    def iteration(self) -> int:
        """The one to work on. A loop that stopped at its cap had finished its last."""
        return self.get("iteration", int) + (self._stop_reason == "max_iterations")

    @property
    def _stop_reason(self) -> str:
        return "" if self.get("running", bool) else self.get("stop_reason", str)

    def alive_until(self) -> float:
        """Until when its owner counts as alive, if it gives no further sign."""
        if not self.get("running", bool):
            return 0
        if heartbeat := self._decoded("owner_heartbeat_at", _instant):
            return heartbeat + HEARTBEAT_SECONDS
        if (session := self.get("last_session_file", str)) and not self.get("owner_pid", int):
            with suppress(OSError, ValueError):
                return Path(session).stat().st_mtime + SESSION_SECONDS
        return 0

    def hand_over(self, plan: Plan | None) -> tuple[Plan | None, Handover]:
        """The contract and the baseline, by the snapshot from the start of the iteration."""
        handover = Handover(self.token, self.iteration)
        snapshot = self._decoded("bundle_items_snapshot", _items) if plan else None
        if not plan or not plan.bundle or not snapshot:
            return plan, handover
        bundle_state = self._bundle_state()
        documents = dict.fromkeys([*plan.bundle.source_docs, *dict(bundle_state.source_docs)])
        contract = replace(plan.bundle, source_docs=tuple(documents))
        plan = replace(plan, items=snapshot, bundle=contract)
        if self.get("transitioning", bool) or self._stop_reason in BETWEEN_ITERATIONS:
            return plan, handover
        return plan, replace(
            handover, progress=PlanProgress(ticks_of(snapshot), bundle_state=bundle_state)
        )

    def _bundle_state(self) -> BundleState:
        progress = self._decoded("progress_snapshot", partial(b64decode, validate=True)) or b""
        size, digest = self.get("progress_size", int), self.get("progress_hash", str)
        if progress or not digest:
            size, digest = len(progress), bundle.sha256(progress)
        documents = self._decoded("source_doc_hashes", _hashes) or ()
        return BundleState(self.get("git_head", str) or None, size, digest, documents)

    def _decoded(self, key: str, decode: Callable[[str], T]) -> T | None:
        try:
            return decode(text) if (text := self.get(key, str)) else None
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise self._fault(self._lines[key], f'"{key}" cannot be read: {error}') from error


def _items(text: str) -> tuple[PlanItem, ...]:
    """A snapshot's items are a bundle's, without their notes."""
    entries = msgspec.json.decode(text, type=list[dict[str, object]])
    noted = [entry | {"regression_notes": ""} for entry in entries]
    return bundle.items_of(msgspec.convert({"version": 1, "items": noted}, bundle.Manifest))


def _hashes(text: str) -> tuple[tuple[str, str], ...]:
    return tuple(msgspec.json.decode(text, type=dict[str, str]).items())


def _instant(text: str) -> float:
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _scalar(key: str, written: str) -> object:
    """JSON, or else text, with or without quotes."""
    if not (key == "last_session_file" and _RAW_WINDOWS_PATH.fullmatch(written)):
        with suppress(ValueError, RecursionError):
            value = json.loads(written.lower() if written.isalpha() else written)
            if not isinstance(value, list | dict | float):
                return value
    quoted = len(written) > 1 and written[0] == written[-1] and written[0] in "'\""
    return written[1:-1] if quoted else written
