"""What `run --dry-run` prints."""

import re
import shlex
from collections.abc import Iterator

from treadle.actors.settings import Settings
from treadle.actors.track.prompts import describe
from treadle.actors.track.state import Track
from treadle.adapters.home import Home
from treadle.app.settings.options import DURATION, OPTIONS
from treadle.app.starting.preview import Preview, preview
from treadle.app.starting.request import StartRequest
from treadle.app.tracks import Tracks
from treadle.text.excerpts import headline
from treadle.text.redaction import MASK
from treadle.ui.cli.output.terminal import show, show_json, warn
from treadle.views.narration import Line, setting
from treadle.views.plan import current_item, parsed_items

LIMITS = (
    *("max_iterations", "max_turns", "max_time", "max_tokens", "max_cost"),
    *("check_timeout", "silence_timeout", "wait_timeout"),
)
SHOWN_ELSEWHERE = (*LIMITS, "agent", "agent_command", "checks")


def show_preview(request: StartRequest, *, as_json: bool = False) -> None:
    with Tracks.peek(Home.find()) as tracks:
        found = preview(tracks, request)
    for warning in found.warnings:
        warn(warning)
    if as_json:
        first = current_item(found.track)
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
        "Items": list(item_lines(track)),
    }
    yield Line("quiet", "A dry run: no agent or check has run, and nothing is recorded.")
    for heading, entries in sections.items():
        if entries:
            yield Line("heading", f"\n{heading}")
            yield from (Line("plain", f"  {entry}") for entry in entries)
    added = " (the failures of the first checks would be added)" if checks else ""
    yield Line("heading", f"\nFirst prompt{added}")
    yield Line("plain", found.prompt.removesuffix("\n"))


def item_lines(track: Track) -> Iterator[str]:
    first, skipped = current_item(track), track.plan.skipped if track.plan else ()
    for item, parsed in zip(
        track.plan.items if track.plan else (), parsed_items(track), strict=True
    ):
        facts = ["next"] * (item == first) + ["optional"] * item.optional
        facts += ["skipped"] * (item.key in skipped)
        facts += [f"after {', '.join(parsed.after)}"] * bool(parsed.after)
        notes = f" ({'; '.join(facts)})" if facts else ""
        title = re.sub(rf"^{re.escape(parsed.id)}[.:]? ", "", headline(item.title, 200))
        yield f"[{'x' if item.done else ' '}] {parsed.id}  {title}{notes}"


def as_flag(settings: Settings, key: str) -> str:
    option = next(option for option in OPTIONS if option.key == key)
    value = MASK if key == "notify_webhook" and settings.notify_webhook else getattr(settings, key)
    return f"{option.flag} {setting(key, float(value) if option.kind is DURATION else value)}"
