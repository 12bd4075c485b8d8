"""The programs that Treadle can drive, one adapter a file."""
