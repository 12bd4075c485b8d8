"""Performing a session's effects: one turn with a real agent."""
