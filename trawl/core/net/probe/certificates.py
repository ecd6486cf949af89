"""What a certificate says about itself, read from OpenSSL's parsed form of it, which lets more pass than others."""

import hashlib
import ipaddress
import warnings
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from cryptography import x509
from cryptography.utils import CryptographyDeprecationWarning
from cryptography.x509.oid import AuthorityInformationAccessOID
from OpenSSL._util import ffi, lib

from trawl.core.records.census import Tls

X509 = Any  # OpenSSL's pointer
# Servers send what OpenSSL lets pass. `cryptography` warns of some of it, and raises one of these for the rest.
MALFORMED = (
    ValueError,
    TypeError,
    KeyError,
    x509.InvalidVersion,
    x509.DuplicateExtension,
    x509.UnsupportedGeneralNameType,
)
warnings.filterwarnings("ignore", category=CryptographyDeprecationWarning)

_COMMON_NAME, _ORGANIZATION = lib.OBJ_txt2nid(b"CN"), lib.OBJ_txt2nid(b"O")
_KEY_NAMES = {b"rsaEncryption": "RSA", b"RSASSA-PSS": "RSA-PSS", b"id-ecPublicKey": "EC"}
_ALT_NAMES = bytes.fromhex("0603551d11")  # the identifier of subjectAltName, 2.5.29.17
_EXTENSIONS, DNS_NAME, _IP_ADDRESS = 0xA3, 0x82, 0x87  # DER tags, from RFC 5280


def describe(certificate: X509, der: bytes, tls: Tls[datetime]) -> None:
    """Add to a record's `tls` what the certificate says. What cannot be read is None."""
    issuer = lib.X509_get_issuer_name(certificate)
    tls["issuer"], tls["issuer_org"] = _part(issuer, _COMMON_NAME), _part(issuer, _ORGANIZATION)
    tls["subject"] = _part(lib.X509_get_subject_name(certificate), _COMMON_NAME)
    tls["names"] = names(der)
    tls["not_before"] = _moment(lib.X509_getm_notBefore(certificate))
    tls["not_after"] = _moment(lib.X509_getm_notAfter(certificate))
    tls["sha256"] = hashlib.sha256(der).hexdigest()


def holder(certificate: X509) -> tuple[str | None, str | None]:
    """The common name and the organization of its subject."""
    subject = lib.X509_get_subject_name(certificate)
    return _part(subject, _COMMON_NAME), _part(subject, _ORGANIZATION)


def from_der(der: bytes) -> X509:
    """OpenSSL's form of a certificate. Raises ValueError."""
    memory = lib.BIO_new_mem_buf(der, len(der))
    certificate = lib.d2i_X509_bio(memory, ffi.NULL)
    lib.BIO_free(memory)
    if not certificate:
        raise ValueError("a certificate is malformed")
    return ffi.gc(certificate, lib.X509_free)


def to_der(certificate: X509) -> bytes:
    memory = lib.BIO_new(lib.BIO_s_mem())
    try:
        lib.i2d_X509_bio(memory, certificate)
        start = ffi.new("char **")
        size = lib.BIO_get_mem_data(memory, start)
        return bytes(ffi.unpack(start[0], size)) if size else b""
    finally:
        lib.BIO_free(memory)


def members(stack: Any) -> list[X509]:
    return [lib.sk_X509_value(stack, place) for place in range(lib.sk_X509_num(stack))]


def key(certificate: X509) -> tuple[str, int]:
    """The algorithm and the bits of its public key."""
    public = lib.X509_get_pubkey(certificate)
    if not public:
        return "unknown", 0
    number, bits = lib.EVP_PKEY_id(public), lib.EVP_PKEY_bits(public)
    lib.EVP_PKEY_free(public)
    name = ffi.string(lib.OBJ_nid2sn(number)) if number > 0 else b"unknown"
    return _KEY_NAMES.get(name) or name.decode(), bits


def signature_algorithm(certificate: X509) -> bytes:
    """How it is signed, in OpenSSL's words, such as `RSA-SHA256`."""
    identifier = ffi.new("ASN1_OBJECT **")
    lib.X509_ALGOR_get0(identifier, ffi.NULL, ffi.NULL, lib.X509_get0_tbs_sigalg(certificate))
    return bytes(ffi.string(lib.OBJ_nid2sn(lib.OBJ_obj2nid(identifier[0]))))


def names(der: bytes) -> list[str]:
    """The host names and addresses that it is for."""
    found = []
    with suppress(ValueError, IndexError):
        for tag, start, end in _alt_names(der):
            if tag == DNS_NAME:
                found.append(der[start:end].decode(errors="replace"))
            elif tag == _IP_ADDRESS:
                found.append(str(ipaddress.ip_address(der[start:end])))
    return found


def points_to_issuer(der: bytes) -> bool:
    """Whether it says where its issuer's certificate can be fetched, as those of public authorities do."""
    with suppress(*MALFORMED):
        return bool(issuer_urls(x509.load_der_x509_certificate(der)))
    return False


def issuer_urls(certificate: x509.Certificate) -> list[str]:
    with suppress(*MALFORMED, x509.ExtensionNotFound):
        pointers = certificate.extensions.get_extension_for_class(x509.AuthorityInformationAccess).value
        wanted = AuthorityInformationAccessOID.CA_ISSUERS
        return [str(each.access_location.value) for each in pointers if each.access_method == wanted]
    return []


def _alt_names(der: bytes) -> Iterator[tuple[int, int, int]]:
    """The elements of subjectAltName, from the bytes: pyOpenSSL's bindings give no access to extensions."""
    signed = element(der, element(der, 0)[1])
    *_, (tag, start, _) = children(der, signed)
    if tag == _EXTENSIONS:
        for extension in children(der, element(der, start)):
            if der.startswith(_ALT_NAMES, extension[1]):
                *_, value = children(der, extension)
                return children(der, element(der, value[1]))
    return iter(())


def element(der: bytes, place: int) -> tuple[int, int, int]:
    """The tag of the DER element at this place, and the start and end of its content."""
    start, size = place + 2, der[place + 1]
    if size > 0x7F:
        start, size = start + size - 0x80, int.from_bytes(der[start : start + size - 0x80])
    return der[place], start, start + size


def children(der: bytes, parent: tuple[int, int, int]) -> Iterator[tuple[int, int, int]]:
    _, place, end = parent
    while place < end:
        yield (child := element(der, place))
        place = child[2]


def _part(name: Any, kind: int) -> str | None:
    place = lib.X509_NAME_get_index_by_NID(name, kind, -1)
    if place < 0:
        return None
    text = ffi.new("unsigned char **")
    size = lib.ASN1_STRING_to_UTF8(text, lib.X509_NAME_ENTRY_get_data(lib.X509_NAME_get_entry(name, place)))
    if size < 0:
        return None
    value: str = ffi.buffer(text[0], size)[:].decode(errors="replace")
    lib.OPENSSL_free(text[0])
    return value


def _moment(time: Any) -> datetime | None:
    text = ffi.string(lib.ASN1_STRING_get0_data(ffi.cast("ASN1_STRING *", time))).decode("latin-1")
    if len(text) == len("YYMMDDhhmmssZ"):
        text = ("20" if text < "50" else "19") + text
    try:
        return datetime.fromisoformat(f"{text[:8]}T{text[8:]}").astimezone(UTC)
    except (ValueError, OverflowError):
        return None
