"""What a person asks for when they start a watch. No file can give any of it."""

import re
from zoneinfo import available_timezones

from treadle.actors.watch.state import DEFAULT_INTERVAL, UNSTARTED
from treadle.app.repairs import IGNORE_CHECK
from treadle.app.settings.options import DURATION, SWITCH, OptionSpec, ValueType, count
from treadle.text.durations import format_duration
from treadle.text.values import text

MAX_LABEL = 50  # GitHub's limit.
DEFAULTS = UNSTARTED.terms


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


def with_default(key: str, kind: ValueType, meaning: str) -> OptionSpec:
    default = getattr(DEFAULTS, key)
    return OptionSpec(
        key, kind, f"{meaning} [{format_duration(default) if kind is DURATION else default}]"
    )


DECIDED = ("plan", "advisory_gates", "focus", "parallel", "worktree", "detach", "pr")
"""The settings that a watch's tracks have no choice about."""

GITHUB = OptionSpec(
    "github", ValueType("OWNER/REPO", text), "The repository. By default, this folder's."
)

TERMS = (
    with_default("label", ValueType("L", label), "The label of the issues to work on."),
    OptionSpec(
        "every",
        DURATION,
        f"The time between scans. At first {format_duration(DEFAULT_INTERVAL)}, later as it was.",
    ),
    OptionSpec(
        "push", SWITCH, "Push each completed branch and its fixes, and open its pull request."
    ),
    GITHUB,
    with_default("max_concurrent", count(1), "How many issues are worked on at once."),
    with_default("max_tries", count(1), "How often an issue is tried before a person is asked."),
    with_default(
        "max_rounds",
        count(0),
        "The limit on one pull request's rounds of feedback and of conflicts.",
    ),
    with_default("repair_attempts", count(0), "The limit on CI repairs for one pull request."),
    with_default("repair_deadline", DURATION, "How long a repair may take."),
    with_default("poll_interval", DURATION, "How often GitHub is asked during a repair."),
    IGNORE_CHECK,
    OptionSpec(
        "quiet_hours", ValueType("FROM-UNTIL", hours), "When no work begins, such as 22:00-07:00."
    ),
    OptionSpec(
        "zone",
        ValueType("ZONE", zone),
        f"Whose clocks tell quiet hours and days, such as Europe/Berlin. [{DEFAULTS.zone}]",
        spelling="--time-zone",
    ),
    with_default("daily_tracks", count(1), "The limit on issues picked up in a day."),
    OptionSpec(
        "daily_tokens", count(1), "Work waits for the next day once this many tokens are used."
    ),
)
