"""The log for one machine."""
