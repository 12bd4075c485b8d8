"""A judge's verdict, in its reply."""

import re

_MARKS = r"[\s*_`#]*+"  # Emphasis, code and heading marks are decoration.
_VERDICT = re.compile(
    rf"""(?: \A | [.!]\s ) {_MARKS}
        (?: (?i: (?:final[ ])? verdict {_MARKS} : {_MARKS} )?
            (?: (PASS|FAIL) | (?i: <(verdict|promise)> \s*+ (PASS|FAIL) \s*+ </\2> ) )
          | (?i: (?:final[ ])? verdict {_MARKS} : {_MARKS} (PASS|FAIL) ) )
        {_MARKS} [.!]? {_MARKS} \Z""",
    re.VERBOSE,
)


def read_verdict(reply: str) -> str | None:
    """PASS or FAIL, if it ends the reply, alone on its line or after a finished sentence."""
    found = _VERDICT.search(reply.rstrip().rpartition("\n")[2])
    return (found[1] or found[3] or found[4]).upper() if found else None
