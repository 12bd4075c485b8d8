"""CI repair: the commands that grant and end it, and the code that performs its effects."""
