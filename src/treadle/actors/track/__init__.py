"""A track is one named line of work. It runs the one loop: prompt, turn, claim, verdict.

`decide` answers a message, and then `proceed` takes every step that follows without one. All roads
lead back to the `Ready` phase, the only place where a limit is met or a prompt is sent.
"""
