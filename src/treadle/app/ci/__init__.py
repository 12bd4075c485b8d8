"""The headless runner: what a job leaves, and how another job goes on from it."""
