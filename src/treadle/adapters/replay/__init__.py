"""A track's history, from the log or a file. Nothing here performs an effect."""
