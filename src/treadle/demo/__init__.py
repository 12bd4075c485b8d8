"""The project that `treadle demo` has mended, and the script that plays its agent."""
