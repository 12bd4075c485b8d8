"""Where each turn and check stands on a shared axis. Places are percentages, to suit any width."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from treadle.engine.actor import Instant
from treadle.text.durations import format_duration
from treadle.text.shorten import headline
from treadle.views.narration import item_label
from treadle.views.timeline import TimelineStep

COLUMNS = 250  # Bars that begin within one are drawn as one, so a chart's size has a bound.
THINNEST = 0.3  # A check of a few milliseconds must still be seen.
LABEL_ROOM = 8  # Enough for three digits on a phone.
IDLE_SHARE = 0.04  # Of the working time. A night spent waiting would leave the rest a sliver.
IDLE_SECONDS = 5  # A shorter gap is only Treadle's own bookkeeping.


class ChartSpan(NamedTuple):
    lane: str
    tone: str
    title: str
    end: Instant
    seconds: float
    tokens: int = 0
    iteration: int = 0
    run: int = 1
    in_parallel: bool = False


class Bar(NamedTuple):
    x: float
    width: float
    span: ChartSpan


class Chart(NamedTuple):
    start: Instant
    end: Instant
    lanes: dict[str, list[Bar]]
    iterations: list[Bar]
    """The first bar of each iteration that has room for its number."""
    tokens: int
    curve: list[tuple[float, float]]
    """The tokens used so far. As in SVG, 0 is the top."""


def span_of(step: TimelineStep) -> ChartSpan | None:
    if step.kind not in ("counted", "check"):
        return None
    turn = step.kind == "counted"
    lane, title = ("Turns", f"Turn {step.turn}. {step.title}") if turn else ("Checks", step.title)
    seconds = max(step.seconds, 0)
    title = item_label(step.item_id) + title if step.item else title
    place = step.iteration, step.run, bool(step.item)
    return ChartSpan(lane, step.tone, headline(title), step.time, seconds, step.tokens, *place)


def chart_of(spans: Sequence[ChartSpan]) -> Chart | None:
    if not spans:
        return None
    bars = laid_out(spans)
    from_left = sorted(bars, key=lambda bar: bar.x)
    lanes = {
        lane: list(merged(bar for bar in from_left if bar.span.lane == lane))
        for lane in ("Turns", "Checks", "Idle")
    }
    tokens = sum(span.tokens for span in spans)
    return Chart(
        start=min(span.end - span.seconds for span in spans),
        end=spans[-1].end,
        lanes={lane: drawn for lane, drawn in lanes.items() if drawn},
        iterations=list(labelled(from_left)),
        tokens=tokens,
        curve=curve_of(bars, tokens) if tokens else [],
    )


def laid_out(spans: Sequence[ChartSpan]) -> list[Bar]:
    """As they ran, with long gaps cut short. Only those of parallel items overlap."""
    widest_gap = IDLE_SHARE * sum(span.seconds for span in spans) or 1
    bars: list[Bar] = []
    x, before = 0.0, spans[0].end
    for span in spans:
        gap = max(span.end - span.seconds - before, 0)
        if span.in_parallel and bars and not gap:
            x, before = x + max(span.end - before, 0), span.end
            bars.append(Bar(max(x - span.seconds, 0), min(span.seconds, x), span))
            continue
        drawn = min(gap, widest_gap)
        if gap >= IDLE_SECONDS:
            idle = ChartSpan(
                "Idle", "idle", f"Nothing ran for {format_duration(gap)}", before + gap, gap
            )
            bars.append(Bar(x, drawn, idle))
        bars.append(Bar(x + drawn, span.seconds, span))
        x, before = x + drawn + span.seconds, span.end
    scale = (100 - THINNEST) / (x or 1)
    return [Bar(bar.x * scale, max(bar.width * scale, THINNEST), bar.span) for bar in bars]


def column(x: float) -> int:
    return int(x * COLUMNS / 100)


def merged(bars: Iterable[Bar]) -> Iterator[Bar]:
    """A failure is never hidden by its neighbours."""
    for _, group in groupby(bars, lambda bar: column(bar.x)):
        near = list(group)
        span = max((bar.span for bar in near), key=lambda s: (s.tone == "bad", s.tone == "warning"))
        if len(near) > 1:
            span = span._replace(title=f"{span.title}, and {len(near) - 1} more")
        left, right = near[0].x, max(bar.x + bar.width for bar in near)
        yield Bar(round(left, 2), round(right - left, 2), span)


def labelled(bars: Iterable[Bar]) -> Iterator[Bar]:
    free_from = 0.0
    working = (bar for bar in bars if bar.span.iteration)
    for _, group in groupby(working, lambda bar: (bar.span.run, bar.span.iteration)):
        first = next(group)
        if free_from <= first.x <= 100 - LABEL_ROOM:
            free_from = first.x + LABEL_ROOM
            yield first._replace(x=round(first.x, 2))


def curve_of(bars: Sequence[Bar], total: int) -> list[tuple[float, float]]:
    used = accumulate(bar.span.tokens for bar in bars)
    points = ((bar.x + bar.width, 100 - 100 * n / total) for bar, n in zip(bars, used, strict=True))
    latest = {column(x): (round(x, 2), round(y, 2)) for x, y in points}
    return [(0, 100), *latest.values(), (100, 0)]
