"""The project that `treadle demo` has fixed, and the script that plays its agent."""
