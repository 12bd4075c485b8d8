"""The command line: parse, send a command, render."""
