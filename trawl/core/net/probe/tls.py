"""The census's TLS handshake: cheap to begin, and willing to talk to any server.

It uses the OpenSSL that ships with `cryptography`. The interpreter's own may be 3.0, whose
handshakes are far slower; libcurl builds a context for each connection, where one here serves all.
"""

import socket
from functools import cache
from typing import Any, cast

from OpenSSL import SSL
from OpenSSL._util import ffi, lib  # pyOpenSSL does not wrap the lists and the callback below

from trawl.values.names import MAX_NAME_LENGTH, is_address

_CHEAPEST_FIRST = b"TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"
_CLASSIC_GROUPS = b"X25519:P-256:P-384:P-521"  # a post-quantum share costs a tenth more
# Spelt out, because each OpenSSL has fewer defaults. A ? marks what it may not know.
_ALL_GROUPS = _CLASSIC_GROUPS + b":?X448:?X25519MLKEM768:?ffdhe2048:?ffdhe3072:?ffdhe4096:?brainpoolP256r1"
_ALL_SIGNATURES = b"ed25519:" + b":".join(
    b"?%b+%b" % (key, digest)
    for digest in (b"SHA256", b"SHA384", b"SHA512", b"SHA224", b"SHA1")
    for key in (b"ECDSA", b"RSA-PSS", b"RSA", b"DSA")
)


def _note_request(ssl: Any, _: Any) -> int:
    cast("TlsSession", SSL.Connection._reverse_mapping[ssl]).asked_for_certificate = True
    return 1  # go on without one


_ON_CERTIFICATE_REQUEST = ffi.callback("int (*)(SSL *, void *)", _note_request)


@cache
def _context(legacy: bool) -> SSL.Context:
    """The context that all handshakes share.

    It trusts no root, so the handshake checks no chain: a `Verifier` does, with less work.
    """
    made = SSL.Context(SSL.TLS_CLIENT_METHOD)
    # A census talks to any server, also to one that predates RFC 5746.
    made.set_options(SSL.OP_ALL | SSL.OP_LEGACY_SERVER_CONNECT | SSL.OP_NO_TICKET)
    made.set_session_cache_mode(SSL.SESS_CACHE_OFF)
    made.set_verify_depth(0)  # it would still sort the chain
    made.set_mode(SSL.MODE_RELEASE_BUFFERS)
    made.set_alpn_protos([b"http/1.1"])  # HTTP/2 lower-cases header names
    made.set_tls13_ciphersuites(_CHEAPEST_FIRST)
    made.set_min_proto_version(SSL.TLS1_VERSION if legacy else SSL.TLS1_2_VERSION)
    lib.SSL_CTX_set1_curves_list(made._context, _ALL_GROUPS if legacy else _CLASSIC_GROUPS)
    lib.SSL_CTX_set_cert_cb(made._context, _ON_CERTIFICATE_REQUEST, ffi.NULL)
    if legacy:
        made.set_cipher_list(b"ALL:!aNULL:@SECLEVEL=0")
        lib.SSL_CTX_set1_sigalgs_list(made._context, _ALL_SIGNATURES)
    forget_errors()
    return made


def forget_errors() -> None:
    """Clear OpenSSL's errors, which it keeps for each thread and would blame on the next connection."""
    lib.ERR_clear_error()


class TlsSession(SSL.Connection):
    asked_for_certificate = False  # the server did; it may still do without one

    def __init__(self, host: str, legacy: bool, connected: socket.socket) -> None:
        """`legacy` allows every protocol and cipher that OpenSSL knows."""
        super().__init__(_context(legacy), connected)
        self.host, self.legacy = host, legacy
        self.set_connect_state()
        name = host.removesuffix(".")
        if not is_address(host) and len(name) <= MAX_NAME_LENGTH:
            self.set_tlsext_host_name(name.encode())

    @property
    def server_spoke_last(self) -> bool:
        """Whether the server ended the handshake, as it does before TLS 1.3."""
        return self.get_protocol_version() < SSL.TLS1_3_VERSION


def reason(error: SSL.Error) -> str:
    """OpenSSL's own words, such as `wrong version number`."""
    return "; ".join(dict.fromkeys(entry[-1] for entry in error.args[0] if entry[-1])) or "unknown error"
