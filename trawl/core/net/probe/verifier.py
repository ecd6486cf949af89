"""Verifies the certificate of a finished handshake.

A few issuers sign most of the web, and checking their own certificates again for every site is most of the work. So
once a set of intermediates has verified, a leaf that comes with the very same bytes is checked against its issuer
alone. Any other chain or leaf, and any failure, goes to the roots, so no verdict depends on which site came first.
"""

import ipaddress
import secrets
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from cachetools import LRUCache
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtensionOID
from OpenSSL import crypto
from OpenSSL._util import ffi, lib  # pyOpenSSL's wrappers cannot check a name, and would copy every certificate

from trawl.core.net.failures import Failure, Stage, Starved
from trawl.core.net.probe import certificates
from trawl.core.net.probe.certificates import X509, from_der, members, to_der
from trawl.core.net.probe.issuers import Untrusted
from trawl.core.net.probe.leaves import Issuer
from trawl.core.net.probe.tls import Session, forget_errors
from trawl.core.outcomes import Outcome
from trawl.core.records.census import Tls
from trawl.values.names import is_address

MAX_ISSUERS = 500  # that are remembered
_ANY_LABEL = secrets.token_hex(16)  # only a wildcard covers it
INCOMPLETE = "the chain is incomplete: the server did not send its intermediate certificate"
_NO_ISSUER = "unable to get local issuer certificate"  # OpenSSL's words
_MISMATCH = "hostname mismatch"
_AS_BROWSERS_DO = lib.X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | lib.X509_CHECK_FLAG_NEVER_CHECK_SUBJECT
_BINDS_THE_LEAF = {ExtensionOID.NAME_CONSTRAINTS, ExtensionOID.POLICY_CONSTRAINTS}
_MIN_BITS = {"RSA": 2048, "RSA-PSS": 2048, "DSA": 2048, "EC": 224}
_SOUND_SIGNATURES = {b"RSA-SHA256", b"RSA-SHA384", b"ecdsa-with-SHA256", b"ecdsa-with-SHA384"}  # need no closer look
_WEAK_KEY, _WEAK_DIGEST = "certificate key too weak", "CA signature digest algorithm too weak"


class Handshake(NamedTuple):
    tls: Tls[datetime]
    unfinished: list[bytes]  # the certificates that were sent, in DER, if their issuer is not known


class Verifier:
    def __init__(self, ca_file: Path) -> None:
        self._ca_file = ca_file
        self._roots: dict[bool, crypto.X509Store] = {}  # for addresses and for names: a store cannot forget either
        self._issuers: LRUCache[bytes, Issuer] = LRUCache(MAX_ISSUERS)  # by the intermediates that were sent
        self._name_check = ffi.gc(lib.X509_VERIFY_PARAM_new(), lib.X509_VERIFY_PARAM_free)
        lib.X509_VERIFY_PARAM_set_hostflags(self._name_check, _AS_BROWSERS_DO)

    def inspect(self, session: Session) -> Handshake:
        """Verify the server's certificate, and note what was agreed.

        Raises Starved if the roots cannot be read, and Failure if a certificate cannot.
        """
        (version, cipher), sent = session.agreed(), session.chain()
        tls: Tls[datetime] = {"verified": True, "version": version, "cipher": cipher}
        try:
            complaint = self._verify(sent, session.host, tls) if sent else "the server sent no certificate"
        except ValueError as reason:
            raise Failure(Outcome.TLS_ERROR, Stage.HANDSHAKE, f"TLS failed: {reason}") from None
        if complaint:
            tls["verified"], tls["error"] = False, complaint
        if session.legacy:
            tls["legacy"] = True
        lacks_issuer = complaint and complaint.startswith((INCOMPLETE, _NO_ISSUER))
        return Handshake(tls, sent if lacks_issuer else [])

    def accept(self, host: str, chain: list[x509.Certificate]) -> bool:
        """Judge a chain as if the host had sent it. Raises Untrusted."""
        try:
            complaint = self._verify([each.public_bytes(Encoding.DER) for each in chain], host, {"verified": False})
        except ValueError as reason:
            complaint = str(reason)
        if complaint:
            raise Untrusted(complaint)
        return True

    def _verify(self, sent: list[bytes], host: str, tls: Tls[datetime]) -> str | None:
        """What is wrong with a chain, if anything. Its leaf is described in `tls`. Raises ValueError."""
        host, issuer = host.removesuffix("."), self._issuers.get(b"".join(sent[1:]))
        if issuer and issuer.vouches(sent[0], host, tls):
            return None
        try:
            leaf = from_der(sent[0])
            algorithm, bits = certificates.key(leaf)
            tls["key"] = f"{algorithm} {bits}" if algorithm in _MIN_BITS else algorithm
            certificates.describe(leaf, sent[0], tls)
            complaint = self._complaint(leaf, sent, host)
            if complaint == _MISMATCH and not is_address(host):
                label, _, parent = host.partition(".")
                if not label.isalnum():  # a browser lets a wildcard cover `my_blog` too, and OpenSSL does not
                    complaint = self._complaint(leaf, sent, f"{_ANY_LABEL}.{parent}")
            return complaint or _weakness(algorithm, bits, leaf)
        finally:
            forget_errors()

    def _complaint(self, leaf: X509, sent: list[bytes], host: str) -> str | None:
        by_address = is_address(host)
        expected = _address_check(host) if by_address else self._name_check
        if not by_address and lib.X509_VERIFY_PARAM_set1_host(expected, host.encode(), 0) != 1:
            return _MISMATCH  # no certificate can spell out such a name
        others, stack = list(map(from_der, sent[1:])), ffi.gc(lib.sk_X509_new_null(), lib.sk_X509_free)
        for each in others:
            lib.sk_X509_push(stack, each)
        code, context = _check(self._root_store(by_address), leaf, stack, expected)
        if code:
            return _in_words(code, lib.X509_STORE_CTX_get_error_depth(context), sent[0])
        built = ffi.gc(lib.X509_STORE_CTX_get1_chain(context), lib.sk_X509_free)
        above = [ffi.gc(each, lib.X509_free) for each in members(built)][1:]
        for each in above:  # a root signs itself, so its digest means nothing
            if weakness := _weakness(*certificates.key(each), None if each is above[-1] else each):
                return weakness
        if len(above) > 1:
            self._remember(b"".join(sent[1:]), above)
        return None

    def _root_store(self, by_address: bool) -> crypto.X509Store:
        if by_address not in self._roots:
            store = crypto.X509Store()
            store.set_flags(crypto.X509StoreFlags.PARTIAL_CHAIN)  # what it holds may be an intermediate
            lib.X509_STORE_set_purpose(store._store, lib.X509_PURPOSE_SSL_SERVER)
            try:
                store.load_locations(self._ca_file)
            except crypto.Error:  # as a rule, no descriptor is free
                raise Starved(f"cannot read {self._ca_file}") from None
            self._roots[by_address] = store
        return self._roots[by_address]

    def _remember(self, intermediates: bytes, above: list[Any]) -> None:
        with suppress(*certificates.MALFORMED, UnsupportedAlgorithm):
            parsed = [x509.load_der_x509_certificate(to_der(each)) for each in above]
            if not any(extension.oid in _BINDS_THE_LEAF for each in parsed for extension in each.extensions):
                self._issuers[intermediates] = Issuer(above[0], min(each.not_valid_after_utc for each in parsed))


def _weakness(algorithm: str, bits: int, signed: X509 | None) -> str | None:
    """What browsers refuse although its signature holds. Without the certificate, only the key counts."""
    if bits < _MIN_BITS.get(algorithm, 0):
        return _WEAK_KEY
    if signed is None or certificates.signature_algorithm(signed) in _SOUND_SIGNATURES:
        return None
    try:
        digest = x509.load_der_x509_certificate(to_der(signed)).signature_hash_algorithm
    except UnsupportedAlgorithm:
        return _WEAK_DIGEST
    except certificates.MALFORMED:
        return "the certificate is malformed"
    return _WEAK_DIGEST if digest and digest.digest_size < 28 else None


def _address_check(host: str) -> Any:
    packed = ipaddress.ip_address(host.strip("[]")).packed
    expected = ffi.gc(lib.X509_VERIFY_PARAM_new(), lib.X509_VERIFY_PARAM_free)
    lib.X509_VERIFY_PARAM_set1_ip(expected, packed, len(packed))
    return expected


def _check(store: crypto.X509Store, leaf: X509, untrusted: Any, expected: Any) -> tuple[int, Any]:
    """OpenSSL's verdict on the chain and the `expected` name or address, 0 for good; and the chain's context."""
    lib.X509_STORE_set1_param(store._store, expected)
    context = ffi.gc(lib.X509_STORE_CTX_new(), lib.X509_STORE_CTX_free)
    lib.X509_STORE_CTX_init(context, store._store, leaf, untrusted)
    return 0 if lib.X509_verify_cert(context) == 1 else lib.X509_STORE_CTX_get_error(context) or 1, context


def _in_words(code: int, depth: int, der: bytes) -> str:
    if code in (lib.X509_V_ERR_HOSTNAME_MISMATCH, lib.X509_V_ERR_IP_ADDRESS_MISMATCH):
        return _MISMATCH
    words = str(ffi.string(lib.X509_verify_cert_error_string(code)).decode())
    if code != lib.X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY or depth:
        return words
    if certificates.points_to_issuer(der):
        return INCOMPLETE
    return f"{words}: the chain is incomplete, or its root is not trusted"
