"""The daemon's process, and the socket through which other programs send it commands."""
