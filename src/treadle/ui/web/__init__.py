"""The web page: a way in, through the same table of commands as the command line."""
