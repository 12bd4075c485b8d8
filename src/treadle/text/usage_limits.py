"""Reading a usage or billing limit, and when it resets, from the words of a failed turn."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from functools import cache
from typing import NamedTuple

# A bare "rate limit" or status code is absent on purpose: those pass in seconds.
WORDINGS = (
    r"\byou(?:['\u2019]ve| have)? (?:hit|reached) your (?:(?!rate\b)\S+ ){0,4}limit\b",
    r"\byour (?:session|weekly) rate limit\b",
    r"\byour (?:usage )?(?:limit|quota) will reset\b",
    r"\b(?:usage|hour|session|daily|weekly|monthly) limit reached\b",
    r"\bexhausted your daily quota\b|\bfree usage exceeded\b|\bultra allowance reached\b",
    r"\breached (?:your monthly|today['\u2019]s) (?:\S+ ){0,4}(?:allowance|limit)\b",
    r"\b(?:Go|Free)UsageLimitError\b",
    # Those that follow are about money, so they seldom have a reset.
    r"\bout of (?:your )?(?:included )?(?:extra usage|(?:usage |AI )?credits)\b",
    r"\bcredit balance is too low\b|\byou have no credits remaining\b",
    r"\binsufficient_quota\b|\bcheck your plan and billing details\b",
    r"\b(?:you hit your|project has exceeded its monthly) spend(?:ing)? cap\b",
    r"\breached the spending limit for this session\b",
    r"\busage allocation has been disabled\b|\bseat type doesn['\u2019]t include\b",
    r"\bwith your ChatGPT plan, upgrade\b|\bconfigure which license to use\b",
)
# A shop's or a bank's own code and tests say these too.
COMMON_WORDINGS = (
    r"usage_limit_(?:reached|exceeded)\b|\bno credits remaining\b|\bout of budget\b",
    r"\binsufficient[ _](?:quota|balance|credits)\b",
    r"\b(?:hit|reached|exceeded) (?:your|its|the) (?:\S+ ){0,2}spend(?:ing)? (?:cap|limit)\b",
)
# So among all that a command printed, they count only soon after the start of an error's line.
ERROR_LINE = r"^(?:\W{0,8}(?:api ?)?error\b|(?:http |status )?(?:402|429) ).{0,200}?"
# With a reset this is worth a wait, and without one it is not worth a question.
WAIT_FOR_RESET = r"\bwait for your limit to reset\b"

# With no day or no year stated, a reset that is this recent is over, and not the next one.
JUST_PASSED_TODAY = timedelta(minutes=5)
JUST_PASSED_THIS_YEAR = timedelta(days=2)
MAX_SECONDS = 10 * 365 * 86400  # A later reset is a misreading, and may not even be a date.

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
UNIT_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
# The names that JavaScript gives to zones in US English. It writes most others as GMT-3.
ZONE_HOURS = {
    "EDT": -4,
    "EST": -5,
    "CDT": -5,
    "CST": -6,
    "MDT": -6,
    "MST": -7,
    "PDT": -7,
    "PST": -8,
}

CUE = r"(?:\bresets?\b|\btry again\b|\bretry\b|\|)(?:[:~\s]|(?:at|on|in|after|about)\b)*"
AMOUNT = (
    r"(\d{1,9}(?:\.\d+)?) ?(d(?:ays?)?|h(?:(?:ou)?rs?)?|ms|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)"
)
UNDER_A_MINUTE = r"(?i)\b(?:less than|under) a minute\b"
OFFSET = r"(?:UTC|GMT)([+\u2212-])(\d\d?):?(\d\d)?"
CLOCK = (
    r"(?P<hour>\d\d?)(?=:\d\d| ?[ap]\.?m\b)(?::(?P<minute>\d\d)(?::(?P<second>\d\d))?)?"
    r"(?: ?(?P<half>[ap])\.?m\b\.?)?"
)
DAY = (
    rf"(?P<month>{'|'.join(MONTHS)})[a-z]*\.? (?P<day>\d\d?)(?:st|nd|rd|th)?\b"
    r"(?:,? (?P<year>\d{4})\b)?"
)
MOMENT = (
    r"(?<![\w.:])(?:(?P<epoch>\d{10}(?:\.\d+)?)(?:\d{3})?\b"
    r"|(?P<iso>\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)"
    rf"|(?P<span>(?:{AMOUNT}(?![a-z])(?:,? and |,? )?)+)"
    rf"|(?=\w)(?:{DAY}(?:,? (?:at )?)?)?(?:{CLOCK})?(?(month)|(?(hour)|(?!))))"
    rf"(?: ?\(?(?P<zone>[a-z]+(?:/[\w+-]+){{1,2}}|(?:{OFFSET}|UTC|GMT|{'|'.join(ZONE_HOURS)})\b))?"
)


class UsageLimit(NamedTuple):
    line: str
    """The line that says so."""
    reset: float | None
    """In seconds since the epoch. It may have passed."""


def read_limit(
    text: str,
    said: float,
    patterns: Iterable[str] = (),
    local: tzinfo | None = None,
    *,
    printed: bool = False,
) -> UsageLimit | None:
    """The last mention of a limit in words said at that time. The user's patterns come first.

    With `printed`, the text is a command's output, which may show its work as well as its error.
    """
    for pattern in patterns:
        if found := last_match(pattern, text):
            stated = found.groupdict().get("reset") or text
            reset = read_reset(stated, said, local) or first_moment(MOMENT, stated, said, local)
            return UsageLimit(line_of(found), reset)
    common = f"{ERROR_LINE * printed}(?:{'|'.join(COMMON_WORDINGS)})"
    if found := last_match("|".join((*WORDINGS, common)), text):
        line = line_of(found)
        return UsageLimit(line, read_reset(text[text.rindex(line) :], said, local))
    found = last_match(WAIT_FOR_RESET, text)
    if found and (reset := read_reset(text[found.start() :], said, local)):
        return UsageLimit(line_of(found), reset)
    return None


def read_reset(text: str, said: float, local: tzinfo | None = None) -> float | None:
    """The time after "resets", "try again" or the like. No `local` zone means the machine's."""
    return first_moment(CUE + MOMENT, text, said, local)


def last_match(pattern: str, text: str) -> re.Match[str] | None:
    found = [match for match in re.finditer(pattern, text, re.I | re.M) if match[0]]
    return found[-1] if found else None


def line_of(found: re.Match[str]) -> str:
    before, after = found.string[: found.start()], found.string[found.end() :]
    return (before.rpartition("\n")[2] + found[0] + after.partition("\n")[0]).strip()


def first_moment(pattern: str, text: str, said: float, local: tzinfo | None) -> float | None:
    words = re.sub(UNDER_A_MINUTE, "1 minute", " ".join(text.split()))
    for found in re.finditer(pattern, words, re.I):
        with suppress(ValueError, OverflowError):  # Such as 25:00, or February 30.
            if (reset := moment(found, said, local)) - said < MAX_SECONDS:
                return reset
    return None


def moment(found: re.Match[str], said: float, local: tzinfo | None) -> float:
    if found["epoch"]:
        return float(found["epoch"])
    if found["span"]:
        amounts = re.findall(AMOUNT, found["span"].lower())
        return said + sum(
            float(count) * UNIT_SECONDS.get(unit, UNIT_SECONDS[unit[0]]) for count, unit in amounts
        )
    zone = zone_named(found["zone"]) or local
    if found["iso"]:
        stated = datetime.fromisoformat(found["iso"].upper())
        return stated.replace(tzinfo=stated.tzinfo or zone).timestamp()
    today = datetime.fromtimestamp(said, zone).date()
    days, just_passed = candidate_days(found, today)
    if found["hour"]:
        # The hour that repeats when the clocks go back has two folds.
        clocks = [clock_of(found).replace(fold=fold) for fold in (0, 1)]
        moments = [datetime.combine(day, at, zone).timestamp() for day in days for at in clocks]
    else:  # Try as the day begins. If the limit still holds then, it lasts until the day's end.
        days = [day + timedelta(days=1) if day == today else day for day in days]
        moments = [datetime.combine(day, time(), zone).timestamp() for day in days]
    return next((at for at in moments if at > said - just_passed.total_seconds()), moments[-1])


def candidate_days(found: re.Match[str], today: date) -> tuple[list[date], timedelta]:
    """The days that may be meant, in order, and how long ago one of them may have been."""
    if not found["month"]:
        return [today + timedelta(days=offset) for offset in (-1, 0, 1)], JUST_PASSED_TODAY
    month, days = MONTHS.index(found["month"].lower()) + 1, []
    for year in [int(found["year"])] if found["year"] else range(today.year - 1, today.year + 2):
        with suppress(ValueError):
            days.append(date(year, month, int(found["day"])))
    if not days:
        raise ValueError(found[0])
    return days, JUST_PASSED_THIS_YEAR


def clock_of(found: re.Match[str]) -> time:
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + (12 if found["half"].lower() == "p" else 0)
    return time(hour, int(found["minute"] or 0), int(found["second"] or 0))


def zone_named(name: str | None) -> tzinfo | None:
    from zoneinfo import ZoneInfo

    if name is None:
        return None
    if offset := re.fullmatch(OFFSET, name, re.I):
        span = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(span if offset[1] == "+" else -span)
    if name.upper() in ZONE_HOURS:
        return timezone(timedelta(hours=ZONE_HOURS[name.upper()]))
    key = zone_keys().get(name.lower())
    return ZoneInfo(key) if key else None


@cache
def zone_keys() -> dict[str, str]:
    """Listing them opens every zone's file."""
    from zoneinfo import available_timezones

    return {key.lower(): key for key in available_timezones()}
