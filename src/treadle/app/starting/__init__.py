"""Turning what a person typed into a track that may run."""
