"""Real hosts and agents, killed at random. See docs/soak.md."""
