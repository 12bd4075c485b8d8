"""Telling whether a check says the same as it did before."""

import hashlib
import re

from treadle.text.redaction import strip_controls

_NOISE = re.compile(
    r"""  \d{4}[-/]\d\d[-/]\d\d [T_ ] \d\d[:_-]\d\d[:_-]\d\d (?:[.,_]\d++)? Z?   # timestamps
        | \b \d\d?:\d\d:\d\d (?:[.,]\d++)? \b | \b 1[7-9]\d{8} (?:\d{3}|\.\d++)? \b
        | \b (?>(?: \d++ (?:\.\d++)? [ ]?                                       # durations
                 (?:[nuµμm]?s|secs?|(?:milli)?seconds?|m|mins?|minutes?|h) (?![a-z]) [ ]? )+)
        | \b (?:duration|elapsed|time)(?:_ms)? [ :=]{1,4} [\d.:]++ | \(cached\)
        | \b 0x[0-9a-f]{6,}+ | @[0-9a-f]{6,8}\b                                 # addresses
        | \b [0-9a-f]{8} (?:-[0-9a-f]{4}){3} -[0-9a-f]{12}                      # UUIDs
        | (?:localhost|127\.0\.0\.1|\[::1\]) :\d{5}                             # ephemeral ports
        | (?: (?<![a-z])(?:p?pid|process|thread|goroutine|port) | seed | \(node | \bgw )
          [ :=\#"'-]{0,4} \d++
        | ==\d++== | (?<=')[ ]\(\d++\)(?=[ ]panicked)                           # more process ids
        | \b (?:pytest-|go-build) \d++                                          # temporary paths
        | / (?:tmp|var/folders/[^/\s]++/[^/\s]++/T) / [\w.-]++
        | \[ [ ]{0,2} \d++% \] | ={3,}+ | -{3,}+ | _{3,}+      # progress; rules that pad a line
    """,
    re.VERBOSE | re.IGNORECASE,
)
_MARKS = re.compile(r"(?<!\S)[.FEsxX]++$")  # One for each test, in the order they finished.


def fingerprint(output: str) -> str:
    """A digest that ignores whatever differs between two runs with the same results."""
    lines = []
    marks: list[str] = []
    for noisy in strip_controls(output).split("\n"):
        # Some tools give a time in brackets only when it is long.
        line = " ".join(_NOISE.sub(" ", noisy).replace("( )", "").split())
        marks += _MARKS.findall(line)
        lines.append(_MARKS.sub("", line))
    tally = sorted((mark, "".join(marks).count(mark)) for mark in ".FEsxX")
    essence = "\n".join([*sorted(filter(None, lines)), str(tally)])
    return hashlib.sha256(essence.encode()).hexdigest()[:16]
