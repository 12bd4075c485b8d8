"""The outside world: agents, git, checks, GitHub, plans, sandboxes and notifications."""
