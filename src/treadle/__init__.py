"""Treadle supervises coding agents that work unattended. Its Python modules are internal."""

__version__ = "0.2.1"
