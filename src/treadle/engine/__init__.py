"""Event sourcing: actors, their hosts, the log, leases and the keepers of jobs."""
