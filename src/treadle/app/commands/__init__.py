"""Every command, defined once. `table` lists them, and `command` says what one consists of."""
