"""Verifies a leaf of the usual form against an issuer that has been verified already.

OpenSSL takes longer to decode a certificate than to check most signatures. So the form in which public authorities
issue is checked here, on the bytes. Nothing is refused here: whatever is unusual or wrong is left to OpenSSL.
"""

import hashlib
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.hazmat.primitives.hashes import SHA256, SHA384
from cryptography.x509.oid import PublicKeyAlgorithmOID

from trawl.core.net.probe import certificates
from trawl.core.net.probe.certificates import MALFORMED, X509, children, element
from trawl.core.records.census import Tls

_der = bytes.fromhex
_VERSION_3 = _der("a003020102")
# By the kind of the issuer's key: each algorithm's identifier, and what `verify` needs for it.
_SIGNATURES: dict[x509.ObjectIdentifier, dict[bytes, tuple[object, ...]]] = {
    PublicKeyAlgorithmOID.RSAES_PKCS1_v1_5: {
        _der("300d06092a864886f70d01010b0500"): (padding.PKCS1v15(), SHA256()),
        _der("300d06092a864886f70d01010c0500"): (padding.PKCS1v15(), SHA384()),
    },
    PublicKeyAlgorithmOID.EC_PUBLIC_KEY: {
        _der("300a06082a8648ce3d040302"): (ec.ECDSA(SHA256()),),
        _der("300a06082a8648ce3d040303"): (ec.ECDSA(SHA384()),),
    },
}
_RSA_KEY = _der("06092a864886f70d0101010500")
_EC_KEYS = {
    _der("06072a8648ce3d020106082a8648ce3d030107"): "EC 256",
    _der("06072a8648ce3d020106052b81040022"): "EC 384",
}
_COMMON_NAME = _der("0603550403")
_PLAIN_STRINGS = (0x0C, 0x13)  # UTF8String and PrintableString
_PLAIN_HOST = re.compile(r"(?:[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?\.)+[a-z](?:[a-z0-9-]{0,61}[a-z0-9])?").fullmatch

_CRITICAL = _der("0101ff")
_SERVER, _CLIENT = "06082b06010505070301", "06082b06010505070302"
_ALT_NAMES, _AUTHORITY_KEY = _der("0603551d11"), _der("0603551d23")
_OWN_KEY, _REVOCATION_LISTS = _der("0603551d0e"), _der("0603551d1f")
_KEY_DIGEST = _der("04160414")  # how the value of subjectKeyIdentifier begins
_SEQUENCE = 0x30
# Extensions that may be critical, by identifier, with the values that allow a TLS server.
_ALLOWED = {
    _der("0603551d13"): {_der("3000")},  # basicConstraints: no authority
    _der("0603551d0f"): {_der("03020780"), _der("030205a0"), _der("03020388")},  # keyUsage: it may sign
    _der("0603551d25"): {  # extKeyUsage
        _der(f"300a{_SERVER}"),
        _der(f"3014{_SERVER}{_CLIENT}"),
        _der(f"3014{_CLIENT}{_SERVER}"),
    },
}
# OpenSSL may read the extensions of X.509, PKIX and Netscape, but not certificatePolicies or authorityInfoAccess.
_READ = tuple(map(_der, ("0603551d", "06082b060105050701", "06096086480186f842")))
_UNREAD = {_der("0603551d20"), _der("06082b06010505070101")}


class Issuer:
    """An authority whose own chain holds until `expires`, and binds its leaves to nothing."""

    def __init__(self, certificate: X509, expires: datetime) -> None:
        parsed = x509.load_der_x509_certificate(certificates.to_der(certificate))
        self._expires = expires
        self._name = parsed.subject.public_bytes()
        self._common_name, self._organization = certificates.holder(certificate)
        self._key: Any = parsed.public_key()
        self._signatures = _SIGNATURES.get(parsed.public_key_algorithm_oid, {})
        self._pointer: bytes | None = None  # how a leaf names this key
        with suppress(x509.ExtensionNotFound):
            identifier = parsed.extensions.get_extension_for_class(x509.SubjectKeyIdentifier).value
            self._pointer = x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(identifier).public_bytes()

    def vouches(self, der: bytes, host: str, tls: Tls[datetime]) -> bool:
        """Whether the leaf is usual, and good for the host. If so, it is described in `tls`."""
        try:
            return self._vouches(der, host, tls)
        except (*MALFORMED, IndexError, InvalidSignature, UnsupportedAlgorithm):
            return False

    def _vouches(self, der: bytes, host: str, tls: Tls[datetime]) -> bool:
        leaf = x509.load_der_x509_certificate(der)  # checks the structure, and builds no object until asked
        signed_from = element(der, 0)[1]
        signed = element(der, signed_from)
        version, serial, algorithm, issuer, _, subject, key, extensions = children(der, signed)
        signature = der[serial[2] : algorithm[2]]
        if not (
            der[signed[1] : version[2]] == _VERSION_3
            and signature in self._signatures
            and der.startswith(signature, signed[2])
            and der[algorithm[2] : issuer[2]] == self._name
            and not der.endswith(self._name, 0, subject[2])  # it would look self-signed
        ):
            return False
        not_before, not_after = leaf.not_valid_before_utc, leaf.not_valid_after_utc
        names = self._names(der, extensions[1])
        kind = _key(leaf, der, key[1])
        if not (kind and _covers(names, host) and not_before <= datetime.now(UTC) < min(not_after, self._expires)):
            return False
        self._key.verify(leaf.signature, der[signed_from : signed[2]], *self._signatures[signature])
        common_name = _common_name(der, subject)
        tls["key"], tls["issuer"], tls["issuer_org"] = kind, self._common_name, self._organization
        tls["subject"], tls["names"] = common_name, names
        tls["not_before"], tls["not_after"] = not_before, not_after
        tls["sha256"] = hashlib.sha256(der).hexdigest()
        return True

    def _names(self, der: bytes, extensions: int) -> list[str]:
        """The leaf's alternative names; none if an extension is unusual."""
        names: list[str] = []
        seen = set()
        for _, start, end in children(der, element(der, extensions)):
            place = start + 2 + der[start + 1]
            identifier, critical = der[start:place], der.startswith(_CRITICAL, place)
            if critical:
                place += len(_CRITICAL)
            if identifier in seen or der[start + 1] > 0x7F:
                return []
            seen.add(identifier)
            if identifier == _ALT_NAMES:
                for tag, first, last in _items(der, place):
                    if tag != certificates.DNS_NAME:
                        return []
                    names.append(der[first:last].decode("ascii"))
            elif not self._is_harmless(identifier, critical, der[place:end]):
                return []
        return names

    def _is_harmless(self, identifier: bytes, critical: bool, value: bytes) -> bool:
        if identifier in _ALLOWED:
            return value[2:] in _ALLOWED[identifier]
        if critical:
            return False
        if identifier == _AUTHORITY_KEY:
            return value[2:] == self._pointer
        if identifier == _OWN_KEY:
            return value.startswith(_KEY_DIGEST)
        if identifier == _REVOCATION_LISTS:
            return all(value.startswith(_before_url(end - start), start - 2) for _, start, end in _items(value, 0))
        return identifier in _UNREAD or not identifier.startswith(_READ)


def _items(der: bytes, place: int) -> list[tuple[int, int, int]]:
    """The elements of the sequence that fills an extension's value. Raises ValueError if there is no such thing."""
    _, start, end = element(der, place)
    sequence = element(der, start)
    items = list(children(der, sequence))
    if not (sequence[0] == _SEQUENCE and items and items[-1][2] == sequence[2] == end):
        raise ValueError("a malformed extension")
    return items


def _before_url(size: int) -> bytes:
    """How a distribution point of this size begins, if it is one URL and no more."""
    return bytes((_SEQUENCE, size, 0xA0, size - 2, 0xA0, size - 4, 0x86, size - 6))


def _covers(names: list[str], host: str) -> bool:
    parent = host.partition(".")[2]
    return bool(_PLAIN_HOST(host)) and (host in names or ("." in parent and f"*.{parent}" in names))


def _key(leaf: x509.Certificate, der: bytes, place: int) -> str | None:
    """The kind of its key, if that is usual and strong enough."""
    _, start, end = element(der, place)
    key = leaf.public_key()  # raises if it is malformed
    if der[start:end] != _RSA_KEY:
        return _EC_KEYS.get(der[start:end])
    return f"RSA {key.key_size}" if isinstance(key, rsa.RSAPublicKey) and key.key_size >= 2048 else None


def _common_name(der: bytes, subject: tuple[int, int, int]) -> str | None:
    for part in children(der, subject):
        for _, start, _ in children(der, part):
            if der.startswith(_COMMON_NAME, start):
                tag, first, last = element(der, start + len(_COMMON_NAME))
                if tag not in _PLAIN_STRINGS:
                    raise ValueError("an unusual kind of string")
                return der[first:last].decode()
    return None
