"""The census's TLS: cheap to begin, willing to talk to any server, and exact about its certificate.

It uses the OpenSSL that ships with `cryptography`. The interpreter's own may be 3.0, whose
handshakes are far slower; libcurl builds a context for each connection, where one here serves all.
"""

import re
import socket
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import rsa
from OpenSSL import SSL, crypto
from OpenSSL._util import ffi, lib  # pyOpenSSL wraps neither the check of a name nor the lists below

from core.net.names import LONGEST_NAME, is_address

_CHEAPEST_FIRST = b"TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"
_CLASSIC_GROUPS = b"X25519:P-256:P-384:P-521"  # a post-quantum share costs a tenth more
# Spelt out, because each OpenSSL has fewer defaults. A ? marks what it may not know.
_ALL_GROUPS = _CLASSIC_GROUPS + b":?X448:?X25519MLKEM768:?ffdhe2048:?ffdhe3072:?ffdhe4096:?brainpoolP256r1"
_ALL_SIGNATURES = b"ed25519:" + b":".join(
    b"?%b+%b" % (key, digest)
    for digest in (b"SHA256", b"SHA384", b"SHA512", b"SHA224", b"SHA1")
    for key in (b"ECDSA", b"RSA-PSS", b"RSA", b"DSA")
)
# OpenSSL and browsers disagree about other names, such as those with an underscore.
_PLAIN_NAME = re.compile(r"(?:(?!-)[a-z0-9-]{1,63}(?<!-)\.)+[a-z]{2,63}").fullmatch
_AS_BROWSERS_DO = lib.X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | lib.X509_CHECK_FLAG_NEVER_CHECK_SUBJECT


def context(ca_file: Path, *, legacy: bool) -> SSL.Context:
    """A bad certificate does not end a handshake: `complaint` reports it. `legacy` allows all that OpenSSL knows."""
    made = SSL.Context(SSL.TLS_CLIENT_METHOD)
    made.load_verify_locations(ca_file)
    if roots := made.get_cert_store():
        roots.set_flags(crypto.X509StoreFlags.PARTIAL_CHAIN)  # --ca-file may hold an intermediate
    # A census sends no secret, so it can talk to servers that predate RFC 5746.
    made.set_options(SSL.OP_ALL | SSL.OP_LEGACY_SERVER_CONNECT | SSL.OP_NO_TICKET)
    made.set_session_cache_mode(SSL.SESS_CACHE_OFF)
    made.set_mode(SSL.MODE_RELEASE_BUFFERS)
    made.set_alpn_protos([b"http/1.1"])  # HTTP/2 lower-cases header names
    made.set_tls13_ciphersuites(_CHEAPEST_FIRST)
    made.set_min_proto_version(SSL.TLS1_VERSION if legacy else SSL.TLS1_2_VERSION)
    lib.SSL_CTX_set1_curves_list(made._context, _ALL_GROUPS if legacy else _CLASSIC_GROUPS)
    if legacy:
        made.set_cipher_list(b"ALL:!aNULL:@SECLEVEL=0")
        lib.SSL_CTX_set1_sigalgs_list(made._context, _ALL_SIGNATURES)
    made.set_app_data(legacy)
    forget_errors()
    return made


def forget_errors() -> None:
    """OpenSSL keeps them for each thread, and would blame the next connection."""
    lib.ERR_clear_error()


class Session(SSL.Connection):
    def __init__(self, settings: SSL.Context, connected: socket.socket, host: str) -> None:
        super().__init__(settings, connected)
        self.set_connect_state()
        self._name = name = host.strip("[]").removesuffix(".")
        self._address = is_address(host)
        if not self._address and len(name) <= LONGEST_NAME:
            self.set_tlsext_host_name(name.encode())
        self._checked = False  # whether the handshake itself checks the name, which is quicker
        if len(name) <= LONGEST_NAME and _PLAIN_NAME(name):
            checks = lib.SSL_get0_param(self._ssl)
            lib.X509_VERIFY_PARAM_set_hostflags(checks, _AS_BROWSERS_DO)
            self._checked = lib.X509_VERIFY_PARAM_set1_host(checks, name.encode(), 0) == 1

    @property
    def server_spoke_last(self) -> bool:
        """In the handshake, as before TLS 1.3."""
        return self.get_protocol_version() < SSL.TLS1_3_VERSION

    def complaint(self) -> str | None:
        """After the handshake: what is wrong with the certificate, if anything."""
        if code := lib.SSL_get_verify_result(self._ssl):
            return str(ffi.string(lib.X509_verify_cert_error_string(code)).decode())
        if not (self._checked or self._is_named()):
            return "hostname mismatch"
        return self._weakness() if self.get_context().get_app_data() else None

    def _weakness(self) -> str | None:
        """Allowing old ciphers also stops OpenSSL from minding old certificates."""
        try:
            chain = self.get_verified_chain(as_cryptography=True) or []
            keys = [certificate.public_key() for certificate in chain]
            digests = [certificate.signature_hash_algorithm for certificate in chain[:-1]]  # a root's means nothing
        except Exception:
            return "the certificate is malformed"
        if any(isinstance(key, rsa.RSAPublicKey) and key.key_size < 2048 for key in keys):
            return "certificate key too weak"
        return "CA signature digest algorithm too weak" if any(d and d.digest_size < 28 for d in digests) else None

    def _is_named(self) -> bool:
        try:
            certificate = self.get_peer_certificate(as_cryptography=True)
            if certificate is None:
                return False
            names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        except Exception:  # it has no names, or breaks one of the many rules that OpenSSL lets pass
            return False
        if self._address:
            return self._name in map(str, names.get_values_for_type(x509.IPAddress))
        label, _, parent = self._name.partition(".")
        covering = {self._name, f"*.{parent}"} if label and "." in parent else {self._name}
        return not covering.isdisjoint(map(str.lower, names.get_values_for_type(x509.DNSName)))


def reason(error: SSL.Error) -> str:
    """OpenSSL's own words, such as `wrong version number`."""
    return "; ".join(dict.fromkeys(entry[-1] for entry in error.args[0] if entry[-1])) or "unknown error"
