"""The git work tree that a track works in."""
