"""How the CPU time of each parser of outside text grows with ten times the awkward input."""

import random
import signal
import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tests.parsers.damage import TOKEN
from tests.parsers.table import PARSERS, Parser
from tools.benchmarks.harness import Figure

SMALL, LARGE = 2_000, 20_000  # Characters that repeat.
SHAPES = 100  # For each parser.
SUSPECTS = 3  # The shapes that look worst are timed again, since one timing is noisy.
FLOOR = 0.0005  # Seconds. A shorter time is mostly noise.
PATIENCE = 2  # Seconds for one input.
MOST = 25  # Linear growth gives 10, and quadratic growth 100.


class Shape(NamedTuple):
    """A sample in which one piece repeats. Without its end, what was opened never closes."""

    before: str
    piece: str
    after: str

    def text(self, size: int) -> str:
        return self.before + self.piece * (size // len(self.piece)) + self.after


def measure(scratch: Path) -> Iterator[Figure]:
    warnings.simplefilter("ignore", FutureWarning)
    signal.signal(signal.SIGPROF, give_up)
    for name, parser in PARSERS.items():
        (folder := scratch / name).mkdir()
        ratio, shape = worst(parser, folder)
        yield Figure(f"{name}, repeating {shape.piece[:16]!a}", ratio, "times", at_most=MOST)


def worst(parser: Parser, folder: Path) -> tuple[float, Shape]:
    def growth(shape: Shape, rounds: int = 1) -> float:
        small, large = (
            min(seconds(parser, shape.text(size), folder) for _ in range(rounds))
            for size in (SMALL, LARGE)
        )
        return large / max(small, FLOOR) if large < PATIENCE else float("inf")

    every = sorted({shape for sample in parser.samples for shape in shapes(sample)})
    chosen = random.Random(0).sample(every, min(SHAPES, len(every)))
    return max((growth(shape, 3), shape) for shape in sorted(chosen, key=growth)[-SUSPECTS:])


def shapes(sample: str) -> Iterator[Shape]:
    tokens = TOKEN.findall(sample)
    for place in range(len(tokens)):
        before, after = "".join(tokens[:place]), "".join(tokens[place:])
        pieces = ["".join(tokens[place : place + width]) for width in (1, 2, 3)]
        if before[-1:] in ("", "\n"):
            pieces += ["\n", " ", after.partition("\n")[0] + "\n"]
        yield from (Shape(before, piece, end) for piece in pieces for end in (after, "!"))


def seconds(parser: Parser, text: str, folder: Path) -> float:
    began = time.thread_time()
    signal.setitimer(signal.ITIMER_PROF, 1.1 * PATIENCE)
    with suppress(TooSlow, parser.refusal):
        parser.read(text, folder)
    signal.setitimer(signal.ITIMER_PROF, 0)
    return time.thread_time() - began


class TooSlow(BaseException):
    """No parser catches it."""


def give_up(*_: object) -> None:
    raise TooSlow
