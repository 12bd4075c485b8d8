"""The production runtime and actors in a simulated world. See docs/internals/simulation.md."""
