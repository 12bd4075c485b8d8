"""The stories that `treadle demo` tells."""
