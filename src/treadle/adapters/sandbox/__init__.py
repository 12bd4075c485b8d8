"""Keeping agents and checks from Treadle's secrets, its authority and the rest of the machine."""
