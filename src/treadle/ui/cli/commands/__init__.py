"""The commands. `catalogue` says which module has each."""
