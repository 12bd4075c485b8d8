"""Starting fleets, and hosting them."""
