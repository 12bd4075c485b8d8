"""The settings that a person can give, and the files that hold them."""
