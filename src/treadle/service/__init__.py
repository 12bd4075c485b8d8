"""Requests and replies, and the code that performs each effect."""
