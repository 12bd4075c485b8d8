"""Real hosts and agents, killed at random. See docs/internals/soak.md."""
