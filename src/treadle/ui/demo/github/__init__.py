"""A stand-in for GitHub on loopback, over a real bare repository. The tests extend it."""
