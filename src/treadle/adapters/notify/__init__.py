"""Sending what is in an outbox: to a command, a webhook or the desktop."""
