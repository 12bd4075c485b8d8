"""Performing a track's effects."""
