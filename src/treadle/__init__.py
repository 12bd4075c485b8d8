"""Treadle supervises coding agents that work unattended. Its Python modules are internal."""
