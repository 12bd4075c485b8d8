"""What is started in a run, and what people and the world do to it meanwhile."""
