"""The guarantees, checked from outside: the log against itself and against the world.

An audit reads each event as it is appended. It keeps its own counts, and trusts no actor's.
"""
