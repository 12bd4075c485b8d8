"""Which certificate authorities HTTPS requests trust."""

import ssl
from functools import cache

import truststore


@cache
def trust(certificates: str) -> ssl.SSLContext:
    """Those in a file, or else the system's, among which a company installs its own."""
    if certificates:
        return ssl.create_default_context(cafile=certificates)
    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
