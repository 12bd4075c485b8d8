"""Long text, cut down to the parts worth reading.

An excerpt is made in two steps. `_survey` reads the output once and keeps a bounded sample: both
ends, and the surroundings of failed tests' names and of lines unlike any before them. Lines are
then taken until the room is spent: first each failed test's name and message, and then the rest as
`_by_worth` orders them, by nearness to an end or to a likely cause.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum
from itertools import chain, compress, islice

from treadle.text.failures import MESSAGE_LINES, NAME, REACH, REACH_BACK, failures_in, undecorated
from treadle.text.redaction import mask_shapes, strip_controls
from treadle.text.shorten import (
    clip,
)

BLOCK = 1 << 17  # Characters handled at once, so that the work on most lines is done in C.
BEFORE, AFTER = 4, 20  # Lines of context. Most tools give the details after the headline.
MAX_FINDS = 150  # Of each rank, between the two ends: more than any excerpt has room for.
MAX_SHAPES = 50_000  # Remembered in order to tell repeats; forgotten when there are more.
MAX_TAIL = 2_000  # Lines at the end that are all weighed, however many finds came before.
MAX_NAMED = 100  # Failed tests whose messages are sought before those last lines.
NAMED_SHARE = 0.6  # Of the room, at most, so that some failure is still shown in full.
NAMED_WIDTH = 240  # Of a line in a list of failures.


class _Rank(Enum):
    """How much a line looks like a cause. The value is a handicap: the lowest is shown first."""

    REPORT = 0  # Worded as tools word a failure.
    HINT = 4  # Mentions trouble.
    OTHER = 14


# A line with none of these is no cause. Looking for them is far quicker than the patterns below.
_STEMS = [
    *("err", "fail", "fatal", "panic", "exception", "traceback", "assert", "expect", "not "),
    *("no such", "unable", "denied", "refused", "undefined", "unresolved", "timed out", "fault"),
    *("abort", "killed", "out of memory", "caused by", "***", "e: ", "e   ", "●", "✕", "✗", "✖"),
]
_REPORT = re.compile(
    r"""(?<![\w/."'-]) (?i: error | fatal | panic | caused[ ]by ) (?: : | \[ | [ ][A-Z]+[0-9] )
      | \[(?i:error)\] | (?:Error|Exception)(?::|$) | [0-9]:?[ ]{1,4}error[ ]
      | \b (?: FAIL(?:ED|URES?)? | ERROR | ERR! | FATAL | Traceback ) (?!\w)
      | \b (?: panicked[ ]at | Segmentation[ ]fault | undefined[ ]reference | npm[ ]error )
      | (?<!\S) (?: E[ ]{3} | e:[ ] | not[ ]ok[ ] | [●✕✗✖][ ] ) | :[ ]\*\*\*[ ]""",
    re.VERBOSE,
)
_HINT = re.compile(
    r"""(?<![\w/.-])
        (?: errors? | fail(?:s|ed|ing|ures?)? | fatal | exception | assert(?:ion)? | (?:un)?expected
          | not[ ]found | no[ ]such | cannot | could[ ]not | unable | denied | refused | undefined
          | unresolved | timed[ ]out | aborted | killed | out[ ]of[ ]memory )
        (?![\w/-])""",
    re.VERBOSE | re.IGNORECASE,
)
# Can be half of a CI log.
TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]{8,18}Z ", re.MULTILINE)


def excerpt(lines: Iterable[str], limit: int) -> str:
    """At most `limit` characters of the output, keeping the cause of a failure wherever it is.

    An item is one line or several, without the last newline. Control codes are removed.
    """
    blocks = _blocks(lines)
    opening: list[str] = []
    size = -1
    for block in blocks:
        opening.append(block)
        size += len(block) + 1
        if size > limit:
            break
    else:
        return "\n".join(opening)

    sample = _survey(chain(opening, blocks), width=limit // 2)
    total = max(sample) + 1
    width = limit // min(2 * total, 12)  # A few long lines must not crowd out the rest.
    shown: dict[int, str] = {}
    gap = len(_gap(total)) + 1
    room = limit - gap
    named = _named(sample, failures_in(sample), int(room * NAMED_SHARE), max(width, 100), gap)
    for number in dict.fromkeys([*named, *_by_worth(sample)]):
        line = _shorten(sample[number], max(width, 100))
        # A line opens a new gap, shortens one or closes one.
        neighbours = sum(n in shown or n in (-1, total) for n in (number - 1, number + 1))
        cost = len(line) + 1 + gap * (1 - neighbours)
        if cost <= room:
            shown[number] = line
            room -= cost
    return "\n".join(_with_gaps(shown, total)) if shown else clip(sample[total - 1], limit)


def failure_list(lines: Iterable[str], limit: int) -> str:
    """Each failed test's name with its message below, in at most `limit` characters."""
    sample = _survey(_blocks(lines), NAMED_WIDTH * 8)
    failures = failures_in(sample)
    closing = "[... more failures cut ...]"
    said = {
        number: "  " * (number != failure[0]) + _shorten(undecorated(sample[number]), NAMED_WIDTH)
        for failure in failures
        for number in failure
    }
    kept = set(_named(said, failures, limit - len(closing), NAMED_WIDTH + 2, gap=0))
    shown = [line for number, line in said.items() if number in kept]
    is_cut = shown and any(failure[0] not in kept for failure in failures)
    return "\n".join([*shown, closing] if is_cut else shown)


def _blocks(lines: Iterable[str]) -> Iterator[str]:
    batch: list[str] = []
    size = 0
    for line in lines:
        batch.append(line)
        size += len(line) + 1
        if size >= BLOCK:
            yield strip_controls("\n".join(batch))
            batch, size = [], 0
    if batch:
        yield strip_controls("\n".join(batch))


def _survey(blocks: Iterable[str], width: int) -> dict[int, str]:
    """The lines that an excerpt might show, by number and in order."""
    sample: dict[int, str] = {}
    seen: set[int] = set()
    finds: Counter[_Rank] = Counter()
    wanted = set(range(AFTER))
    previous: list[str] = []
    recent: list[str] = []
    total = named = 0

    def keep(numbers: Iterable[int]) -> None:
        for number in numbers:
            if number not in sample and total - len(recent) <= number < total:
                sample[number] = _shorten(TIMESTAMP.sub("", recent[number - total]), width)

    for block in blocks:
        # The lines of a key are told most surely while they are still together.
        lines = (mask_shapes(block) if "PRIVATE KEY-----" in block else block).split("\n")
        lowered = block.lower()
        stems = [stem for stem in _STEMS if stem in lowered]
        sought = [rank for rank in _Rank if finds[rank] < MAX_FINDS]
        if _Rank.OTHER in sought or (stems and sought):
            for index in _unseen(lines, seen):
                rank = _rank(lines[index], stems)
                finds[rank] += 1
                if finds[rank] <= MAX_FINDS:
                    wanted.update(_surroundings(total + index))
        if named < MAX_NAMED and (stems or "_ " in block):
            for index in islice(_names(lines), MAX_NAMED - named):
                named += 1
                wanted.update(range(total + index - REACH_BACK, total + index + REACH + 1))
        total += len(lines)
        recent, previous = previous + lines, lines
        keep(wanted)
        wanted = {number for number in wanted if number >= total}
    keep(range(max(total - len(recent), total - MAX_TAIL), total))
    return dict(sorted(sample.items()))


def _names(lines: list[str]) -> Iterator[int]:
    return compress(range(len(lines)), map(NAME.match, lines))


def _named(
    sample: Mapping[int, str], failures: Sequence[Sequence[int]], room: int, width: int, gap: int
) -> Iterator[int]:
    """The lines that fit: each failure's name and what sets it apart, then a line more of each."""
    times = Counter(sample[number] for failure in failures for number in failure)
    ordered = []
    for name, *message in failures:
        telling = sorted(message, key=lambda number: times[sample[number]] > 1)[:1]
        ordered.append([name, *telling, *(number for number in message if number not in telling)])
    further = (failure[n : n + 1] for n in range(2, MESSAGE_LINES + 1) for failure in ordered)
    taken: set[int] = set()
    for numbers in chain((failure[:2] for failure in ordered), further):
        for number in numbers:
            room -= min(len(sample[number]), width) + 1 + gap * (number - 1 not in taken)
            taken.add(number)
        if room < 0:
            return
        yield from numbers


def _unseen(lines: list[str], seen: set[int]) -> list[int]:
    """The places of the lines that differ in more than their numbers from all before them."""
    if len(seen) > MAX_SHAPES:
        seen.clear()
    shapes = "\n".join(lines).encode().translate(None, b"0123456789").split(b"\n")
    first = dict(zip(map(hash, reversed(shapes)), reversed(range(len(shapes))), strict=True))
    fresh = first.keys() - seen
    seen |= fresh
    return sorted(first[shape] for shape in fresh)


def _rank(line: str, stems: list[str]) -> _Rank:
    if not any(map(line.lower().__contains__, stems)):
        return _Rank.OTHER
    if _REPORT.search(line):
        return _Rank.REPORT
    return _Rank.HINT if _HINT.search(line) else _Rank.OTHER


def _surroundings(number: int) -> range:
    return range(number - BEFORE, number + AFTER + 1)


def _by_worth(sample: dict[int, str]) -> list[int]:
    """Line numbers, the most telling first. A line that only repeats the one above is left out."""
    numbers, lines = list(sample), list(sample.values())
    last = numbers[-1]
    handicap = {number: min(number * 1.0, (last - number) * 0.4) for number in numbers}
    finds: dict[_Rank, list[int]] = {rank: [] for rank in _Rank}
    for index in _unseen(lines, set()):
        finds[_rank(lines[index], _STEMS)].append(numbers[index])
    for rank, found in finds.items():
        for place, find in enumerate(found):
            # The first failure tends to cause the others, and the last to end the run.
            base = rank.value + math.log2(1 + min(place, len(found) - 1 - place))
            for number in _surroundings(find) if rank is not _Rank.OTHER else [find]:
                if number in handicap:
                    distance = max(find - number, (number - find) / 2)
                    handicap[number] = min(handicap[number], base + distance)
    repeats = {n for n in numbers if sample[n].strip() and sample[n] == sample.get(n - 1)}
    return sorted(handicap.keys() - repeats, key=lambda number: (handicap[number], -number))


def _with_gaps(shown: dict[int, str], total: int) -> Iterator[str]:
    expected = 0
    for number in [*sorted(shown), total]:
        if number > expected:
            yield _gap(number - expected)
        if number < total:
            yield shown[number]
        expected = number + 1


def _gap(count: int) -> str:
    return f"[... {count} line{'s' * (count > 1)} cut ...]"


def _shorten(line: str, width: int) -> str:
    """Keep the ends of a long line, and the first cause within it."""
    if len(line) <= width:
        return line
    line = mask_shapes(line)  # A cut could part a secret from the label that gives it away.
    cause = _REPORT.search(line) or _HINT.search(line)
    split = cause.start() if cause else 0
    start = clip(line[:split], width // 3)
    return start + clip(line[split:], width - len(start))
