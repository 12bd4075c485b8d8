"""HTML for people: the report, and the live page. Neither needs a script to be read."""
