"""What `run --dry-run` prints."""

import re
import shlex
import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby

from treadle.actors.plans import PlanItem
from treadle.actors.schedule import longest_chain, waves
from treadle.actors.settings import Settings
from treadle.actors.track import parallel
from treadle.actors.track.prompts import describe
from treadle.actors.track.state import Track
from treadle.adapters.home import Home
from treadle.app.settings.options import LIMIT_KEYS, OPTIONS
from treadle.app.starting.preview import Preview, preview
from treadle.app.starting.request import StartRequest
from treadle.app.tracks import Tracks
from treadle.text.redaction import MASK
from treadle.text.shorten import counted, headline
from treadle.ui.cli.flags import as_typed
from treadle.ui.cli.output.terminal import show, show_json, warn
from treadle.views.narration import Line
from treadle.views.plan import parsed_items

LIMITS = (
    *LIMIT_KEYS,
    *("check_timeout", "silence_timeout", "wait_timeout"),
)
SHOWN_ELSEWHERE = (*LIMITS, "agent", "agent_command", "checks")

WIDTH = 78  # With its indentation, a line fits 80 columns.


def show_preview(request: StartRequest, *, as_json: bool = False) -> None:
    with Tracks.peek(Home.find()) as tracks:
        found = preview(tracks, request)
    for warning in found.warnings:
        warn(warning)
    if as_json:
        first = found.first_item
        items = parsed_items(found.track)
        show_json({"prompt": found.prompt, "items": items, "next": first and first.name})
    else:
        show(lines(found))


def lines(found: Preview) -> Iterator[Line]:
    track, settings = found.track, found.track.settings
    changed = [
        option.key
        for option in OPTIONS
        if option.key not in SHOWN_ELSEWHERE
        and getattr(settings, option.key, None) != getattr(Settings(), option.key, None)
    ]
    checks = [
        describe(check).removeprefix("- ") + (f" ({check.role})" * (check.role != "regular"))
        for check in settings.checks
    ]
    sections = {
        "Track": [f"{track.name}, in {track.assignment.folder}"],
        "Command (a session id in it is new each time)": [shlex.join(found.argv)],
        "Checks": checks or ["none, so the work cannot be verified"],
        "Limits": [as_flag(settings, key) for key in LIMITS if getattr(settings, key)],
        "Other settings": [as_flag(settings, key) for key in changed],
        "Extensions": [f"{one.source} ({', '.join(one.points)})" for one in settings.extensions],
        "Items": list(item_lines(track, found.first_item)),
        f"What can run together, {settings.parallel} at a time": list(wave_lines(track)),
    }
    yield Line("quiet", "A dry run: no agent or check has run, and nothing is recorded.")
    for heading, entries in sections.items():
        if entries:
            yield Line("heading", f"\n{heading}")
            yield from (Line("plain", f"  {entry}") for entry in entries)
    added = " (the failures of the first checks would be added)" if checks else ""
    yield Line("heading", f"\nFirst prompt{added}")
    yield Line("plain", found.prompt.removesuffix("\n"))


def item_lines(track: Track, first: PlanItem | None) -> Iterator[str]:
    items, skipped = (track.plan.items, track.plan.skipped) if track.plan else ((), ())
    ids = {item.key: item.name for item in items}
    for item in items:
        after = [ids[key] for key in item.needs if key in ids]
        facts = ["next"] * (item == first) + ["optional"] * item.optional
        facts += ["skipped"] * (item.key in skipped)
        facts += [f"after {', '.join(after)}"] * bool(after)
        notes = f" ({'; '.join(facts)})" if facts else ""
        title = re.sub(rf"^{re.escape(item.name)}[.:]? ", "", headline(item.title, 200))
        yield f"[{'x' if item.done else ' '}] {item.name}  {title}{notes}"


def wave_lines(track: Track) -> Iterator[str]:
    if not (track.settings.parallel and (remaining := parallel.open_items(track))):
        return
    found = waves(remaining)
    for alone, run in groupby(enumerate(found, 1), key=lambda pair: len(pair[1]) == 1):
        numbered = list(run)
        if alone and len(numbered) > 1:
            label = f"Waves {numbered[0][0]}-{numbered[-1][0]}, in turn"
            yield from wrapped(label, [item for _, [item] in numbered])
            continue
        for number, wave in numbered:
            yield from wrapped(f"Wave {number}, {counted(len(wave), 'item')}", wave)
    chain = longest_chain(found)
    yield from wrapped(f"Longest chain, {len(chain)} of {counted(len(remaining), 'item')}", chain)
    if len(found) > 1:
        yield "An item starts once what it comes after has landed, not the whole wave."


def wrapped(label: str, items: Sequence[PlanItem]) -> list[str]:
    text = f"{label}: {', '.join(item.name for item in items)}"
    return textwrap.wrap(text, WIDTH, subsequent_indent="    ", break_on_hyphens=False)


def as_flag(settings: Settings, key: str) -> str:
    option = next(option for option in OPTIONS if option.key == key)
    value = MASK if key == "notify_webhook" and settings.notify_webhook else getattr(settings, key)
    return f"{option.flag} {as_typed(option, value)}"
