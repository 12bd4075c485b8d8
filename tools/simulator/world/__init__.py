"""What lies outside the hosts, and outlives them: agents, checks, git and GitHub."""
