"""Being a host, and which actors a daemon takes on."""
