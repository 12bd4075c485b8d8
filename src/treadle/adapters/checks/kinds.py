"""The kinds of check. Each is a key that declares one, and the file that runs it."""

KINDS = (
    "command",
    "files",
    "judge",
)
