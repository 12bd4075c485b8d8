"""Reading git's complaints."""

import re

_PASSING = re.compile(
    r"returned error: (429|5..)|RPC failed; (HTTP 5|curl)|Internal Server Error|early EOF"
    r"|Could not resolve|Failed to connect|Empty reply|timed out|Connection (reset|refused)"
)


def is_passing(error: Exception) -> bool:
    """Whether git's words tell of trouble with the network or the server, and not of a refusal."""
    return _PASSING.search(str(error)) is not None
