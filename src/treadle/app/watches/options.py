"""What a person asks for when they start a watch. No file can give any of it."""

import re
from zoneinfo import available_timezones

from treadle.actors.watch.state import DEFAULT_INTERVAL, UNSTARTED
from treadle.app.settings.options import DURATION, SWITCH, Kind, Option, count
from treadle.text.durations import format_duration
from treadle.text.values import text

MAX_LABEL = 50  # GitHub's limit.
USUAL = UNSTARTED.terms


def label(value: object) -> str:
    """GitHub reads a comma in a search as one label and another."""
    if len(name := text(value)) > MAX_LABEL or "," in name or not name.isprintable():
        raise ValueError(f"it must be one label, of up to {MAX_LABEL} characters and no comma")
    return name


def zone(value: object) -> str:
    known = {name.lower(): name for name in available_timezones()}
    if (name := text(value).lower()) not in known:
        raise ValueError(f"it must name a time zone, such as Europe/Berlin, and not be {value!r}")
    return known[name]


def hours(value: object) -> tuple[int, int]:
    clock = r"([01]?[0-9]|2[0-3]|24(?!:[1-5]|:0[1-9]))(?::([0-5][0-9]))?"
    if found := re.fullmatch(rf"{clock}\s*(?:-|\N{{EN DASH}}|to)\s*{clock}", text(value)):
        start, end = (int(found[at]) % 24 * 60 + int(found[at + 1] or 0) for at in (1, 3))
        if start != end:
            return start, end
    raise ValueError(f"it must be two different times, such as 22:00-07:00, and not {value!r}")


def bound(key: str, kind: Kind, meaning: str) -> Option:
    usual = getattr(USUAL, key)
    return Option(key, kind, f"{meaning} [{format_duration(usual) if kind is DURATION else usual}]")


DECIDED = ("plan", "advisory_gates", "focus", "worktree", "detach")
"""The settings that a watch's tracks have no choice about."""

GITHUB = Option("github", Kind("OWNER/REPO", text), "The repository. By default, this folder's.")

TERMS = (
    bound("label", Kind("L", label), "The label of the issues to work on."),
    Option(
        "every",
        DURATION,
        f"The time between scans. At first {format_duration(DEFAULT_INTERVAL)}, later as it was.",
    ),
    Option("push", SWITCH, "Push each completed branch and its fixes, and open its pull request."),
    GITHUB,
    bound("max_concurrent", count(1), "How many issues are worked on at once."),
    bound("max_tries", count(1), "How often an issue is tried before a person is asked."),
    bound("max_rounds", count(0), "The limit on rounds of feedback for one pull request."),
    bound("repair_attempts", count(0), "The limit on CI repairs for one pull request."),
    bound("repair_deadline", DURATION, "How long a repair may take."),
    bound("poll_interval", DURATION, "How often GitHub is asked during a repair."),
    Option("quiet_hours", Kind("FROM-UNTIL", hours), "When no work begins, such as 22:00-07:00."),
    Option(
        "zone",
        Kind("ZONE", zone),
        f"Whose clocks tell quiet hours and days, such as Europe/Berlin. [{USUAL.zone}]",
        spelling="--time-zone",
    ),
    bound("daily_tracks", count(1), "The limit on issues picked up in a day."),
    Option("daily_tokens", count(1), "Work waits for the next day once this many tokens are used."),
)
