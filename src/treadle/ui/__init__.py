"""The ways in. Each parses a request, sends a command and renders the reply."""
