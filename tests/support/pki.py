"""Certificates with any extension or signature, which trustme cannot make."""

import ssl
import tempfile
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


class Certificate(NamedTuple):
    certificate: x509.Certificate
    key: Any

    @property
    def pem(self):
        return self.certificate.public_bytes(Encoding.PEM)


def issue(name, by=None, *, authority=False, extensions=(), key=None, days=(-1, 30), alt_names=None):
    """Signed by `by`, or else by itself. `name` is the common name, and a leaf's one alternative name."""
    key = key or ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name.from_rfc4514_string(f"CN={name},O=Société {name}" if authority else f"CN={name}")
    start, end = (datetime.now(UTC) + timedelta(days=each) for each in days)
    issuer = by.certificate.subject if by else subject
    builder = x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number(), start, end)
    builder = builder.add_extension(x509.BasicConstraints(authority, None), critical=True)
    if not authority:
        builder = builder.add_extension(x509.SubjectAlternativeName(alt_names or [x509.DNSName(name)]), critical=False)
    for extension in extensions:
        builder = builder.add_extension(extension, critical=False)
    return Certificate(builder.sign(by.key if by else key, hashes.SHA256()), key)


def serving(leaf, *intermediates):
    """A server's context that sends this chain."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile() as file:
        file.write(leaf.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        file.write(b"".join(each.pem for each in (leaf, *intermediates)))
        file.flush()
        context.load_cert_chain(file.name)
    return context
