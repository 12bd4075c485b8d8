"""Removing what ended tracks leave behind, but never work that is saved nowhere else."""
