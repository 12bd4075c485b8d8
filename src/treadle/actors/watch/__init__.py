"""A watch works through a repository's labelled issues, one track each, and then waits for more."""
