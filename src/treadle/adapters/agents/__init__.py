"""The programs that Treadle can drive."""
