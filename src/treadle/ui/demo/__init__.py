"""The projects that `treadle demo` works on, and the script that plays its agent."""
