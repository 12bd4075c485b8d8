"""Pure projections of the log."""
