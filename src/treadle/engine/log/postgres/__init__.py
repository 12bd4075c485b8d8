"""The log for several machines."""
