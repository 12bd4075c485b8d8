"""Commands, settings, hosting, and the code that performs each effect."""
