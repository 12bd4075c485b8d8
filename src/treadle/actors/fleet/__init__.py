"""A fleet: rivals on one task. It starts each once, and may stop the rest when one has won."""
