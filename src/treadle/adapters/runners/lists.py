"""A run's whole list of tests: making it from the reports, and keeping it by its digest."""

import hashlib
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from treadle.actors.counting import OutcomeOfTest, Outcomes
from treadle.adapters.runners.interface import RunnerReport
from treadle.files import replacing

BATCH = 100  # Few names need cleaning, and it is far quicker to ask about many at once.
RANKS = {"skipped": 0, "unrun": 1, "passed": 2, "aborted": 3, "failed": 4}


def combine(
    reports: Iterable[RunnerReport], clean: Callable[[str], str], known: Container[str] = ()
) -> dict[str, OutcomeOfTest]:
    """A test that ran several times has failed if it ever did. `known` names are already clean."""
    outcomes: dict[str, OutcomeOfTest] = {}
    for report in reports:
        names = _cleaned([name for name, _ in report.tests], clean, known)
        for name, (_, outcome) in zip(_numbered(names), report.tests, strict=True):
            if name not in outcomes or RANKS[outcome] > RANKS[outcomes[name]]:
                outcomes[name] = outcome
    return outcomes


def _cleaned(names: Sequence[str], clean: Callable[[str], str], known: Container[str]) -> list[str]:
    new = [name for name in names if name not in known]
    changed: dict[str, str] = {}
    for at in range(0, len(new), BATCH):
        batch = new[at : at + BATCH]
        text = "\n".join(batch)
        if text.count("\n") >= len(batch) or clean(text) != text:
            changed |= {name: clean(name).replace("\n", " ") for name in batch}
    return [changed.get(name, name) for name in names]


def _numbered(names: Sequence[str]) -> Sequence[str]:
    """Two tests with one name stay two, so that neither can be removed unseen."""
    if len(set(names)) == len(names):
        return names
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(name if seen[name] == 1 else f"{name} (#{seen[name]})")
    return numbered


class ListStore:
    """Methods block."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._loaded: dict[str, Outcomes] = {}

    def save(self, outcomes: Outcomes) -> str:
        data = msgspec.json.encode(outcomes, order="sorted")
        list_id = _digest(data)
        self._folder.mkdir(parents=True, exist_ok=True)
        with replacing(self.path(list_id)) as draft:
            draft.write_bytes(data)
        self._loaded[list_id] = outcomes
        return list_id

    def load(self, list_id: str | None) -> Outcomes | None:
        """None if it is lost or damaged."""
        if list_id and list_id not in self._loaded:
            data = self.read(list_id)
            if _digest(data) == list_id:
                self._loaded[list_id] = msgspec.json.decode(data)
        return self._loaded.get(list_id or "")

    def read(self, list_id: str) -> bytes:
        """Empty if it is lost."""
        with suppress(OSError):
            return self.path(list_id).read_bytes()
        return b""

    def path(self, list_id: str) -> Path:
        return self._folder / f"{list_id}.json"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]
