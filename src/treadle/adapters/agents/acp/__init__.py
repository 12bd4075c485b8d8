"""The Agent Client Protocol: one dialect, and presets for the programs that speak it."""
