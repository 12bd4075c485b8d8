"""The bounds on what a browser may ask of the server."""

LINK_SECONDS = 10 * 60  # Time to find a phone, and little for a link left in a scrollback.
VISIT_SECONDS = 12 * 3600  # A night's run, looked at in the evening and again in the morning.
MAX_VISITS = 16  # Signed-in browsers. One more signs out the oldest.

MAX_FORM_BYTES = 1 << 20  # The longest task, percent-encoded.
MAX_UPLOAD_BYTES = 32 << 20  # An opened file is folded in memory.
MAX_FIELDS = 100  # Every setting, with room to spare.
BODY_SECONDS = 120  # The largest upload, over a phone's connection.

# Behind a tunnel every request comes from loopback, so these count by browser and not by address.
READS_PER_MINUTE = 1200  # A slider that is dragged asks many times a second.
ACTIONS_PER_MINUTE = 60
STRANGERS_PER_MINUTE = 60  # All who have neither a cookie nor a good link, together.

MAX_STREAMS = 20  # Each polls the log.
MAX_STREAMS_PER_VISIT = 5  # A browser opens six connections to a host, and a form needs one.
MAX_ACTIONS_AT_ONCE = 8  # Threads. Pages have their own, so a slow promotion holds up none.
