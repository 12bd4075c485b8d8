"""Lengths of time, as people type and read them."""

import re

DAY = 86_400
MAX_DAYS = 365  # Anything longer is a slip of the finger, not a limit.

_UNITS = {
    name: seconds
    for names, seconds in [
        ("ms msec msecs millisecond milliseconds", 0.001),
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", DAY),
        ("w week weeks", 7 * DAY),
    ]
    for name in names.split()
}
_NUMBER = r"[0-9]++(?>(?:\.[0-9]++)?)|\.[0-9]++"
_PART = rf"({_NUMBER})\s*+([a-z]++)(?:,?+\s*+(?>(?:and\s++)?))"


def parse_duration(text: str) -> float:
    """The seconds in "500ms", "1h30m" or "30 minutes". A number alone counts seconds."""
    typed = text.strip().lower()
    shown = repr(text if len(text) <= 40 else text[:40] + "…")
    if re.fullmatch(_NUMBER, typed):
        typed += "s"
    parts = re.findall(_PART, typed) if re.fullmatch(f"(?>(?:{_PART})+)", typed) else []
    if not parts or any(unit not in _UNITS for _, unit in parts):
        problem = "is negative" if re.match(r"-[0-9.]", typed) else "is not a duration"
        raise ValueError(f"{shown} {problem}. Write one like 90s, 30m or 1h30m.")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in parts)
    if seconds > MAX_DAYS * DAY:
        raise ValueError(f"{shown} is too long. The most is {MAX_DAYS} days.")
    return seconds


def format_duration(seconds: float) -> str:
    """The two largest units at most, in a form that `parse_duration` reads back."""
    if 0 < round(seconds, 1) < 1:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(max(seconds, 0)), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h {minutes:02}m" if minutes else f"{hours}h"
    if minutes:
        return f"{minutes}m {rest:02}s" if rest else f"{minutes}m"
    return f"{rest}s"
