"""The web page: a way in, through the same service as the command line."""
