"""A repair is one attempt to turn a red commit green. Its last verdict comes from GitHub."""
