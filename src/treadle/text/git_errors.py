"""Reading git's complaints."""

import re

_TRANSIENT = re.compile(
    r"returned error: (429|5..)|RPC failed; (HTTP 5|curl)|Internal Server Error|early EOF"
    r"|Could not resolve|Failed to connect|Empty reply|timed out|Connection (reset|refused)"
)


def is_passing(error: Exception) -> bool:
    """Whether git's error is about the network or the server, and is not a refusal."""
    return _TRANSIENT.search(str(error)) is not None
