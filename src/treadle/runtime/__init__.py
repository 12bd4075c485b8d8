"""Hosts actors. It knows nothing of agents, git or GitHub."""
