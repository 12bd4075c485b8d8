"""What the commands print, as lines, and the printing of them."""
