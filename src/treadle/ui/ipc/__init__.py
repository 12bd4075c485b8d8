"""The daemon: its life cycle, and the socket through which other programs reach the service."""
