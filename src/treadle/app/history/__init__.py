"""Reading, checking and copying what the log holds."""
