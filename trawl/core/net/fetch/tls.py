"""The crawler's TLS: it talks to every server that a browser talks to, and verifies each."""

import ssl
from functools import lru_cache
from pathlib import Path

# Python's own, and then those that Chromium still offers. Level 1 admits its shortest keys, but no SHA-1 signature.
_CIPHERS = (
    "@SECLEVEL=1:ECDH+AESGCM:ECDH+CHACHA20:ECDH+AES:DHE+AES:!aNULL:!eNULL:!aDSS:!AESCCM:"
    "AES128-GCM-SHA256:AES256-GCM-SHA384:AES128-SHA:AES256-SHA"
)
_LEGACY_SERVER_CONNECT = 0x4  # servers that predate RFC 5746; `ssl` names it from Python 3.12


@lru_cache(maxsize=16)
def verifying(ca_file: Path, intermediates: str = "") -> ssl.SSLContext:
    """A TLS context that verifies. `intermediates`, in PEM, must be known to lead to one of the roots."""
    context = ssl.create_default_context(cafile=ca_file, cadata=intermediates or None)
    context.set_ciphers(_CIPHERS)
    context.options |= _LEGACY_SERVER_CONNECT
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # browsers do not ask for it
    return context
