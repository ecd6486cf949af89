"""Certificate chains as heavy as those of the web's large authorities. The shares are a model."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

Key = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey


class Authority(NamedTuple):
    share: int  # of the sites, in per cent
    bits: tuple[int, ...]  # of each key, from the root down to the leaf; under 1,000 is an elliptic curve


AUTHORITIES = {
    "Alpha": Authority(40, (4096, 2048, 2048)),
    "Beta": Authority(20, (4096, 384, 256)),
    "Gamma": Authority(28, (2048, 384, 256, 256)),
    "Delta": Authority(12, (4096, 4096, 3072, 2048)),
}


def issue(authority: str, host: str) -> tuple[bytes, bytes]:
    """In PEM: the root; and the leaf's key with the chain that a server sends."""
    sizes = AUTHORITIES[authority].bits
    chain: list[x509.Certificate] = []
    signer: Key | None = None
    for depth, bits in enumerate(sizes, 1):
        is_leaf = depth == len(sizes)
        key = _key(bits)
        name = x509.Name.from_rfc4514_string(f"CN={host}" if is_leaf else f"CN={authority} {depth},O={authority},C=US")
        start = datetime.now(UTC) - timedelta(days=1)
        issuer = chain[-1].subject if chain else name
        builder = x509.CertificateBuilder(
            issuer, name, key.public_key(), x509.random_serial_number(), start, start + timedelta(days=90)
        ).add_extension(x509.BasicConstraints(not is_leaf, None), critical=True)
        signer = signer or key
        for extension in _extensions(key, signer, host if is_leaf else None):
            builder = builder.add_extension(extension, critical=False)
        chain.append(builder.sign(signer, hashes.SHA256()))
        signer = key
    root, *sent = (each.public_bytes(Encoding.PEM) for each in chain)
    return root, key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()) + b"".join(reversed(sent))


def _key(bits: int) -> Key:
    if bits > 1000:
        return rsa.generate_private_key(65537, bits)
    return ec.generate_private_key(ec.SECP256R1() if bits == 256 else ec.SECP384R1())


def _extensions(key: Key, signer: Key, host: str | None) -> list[x509.ExtensionType]:
    url = x509.UniformResourceIdentifier("http://ca.bench.test/")
    return [
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
        x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.SERVER_AUTH]),
        x509.CertificatePolicies([x509.PolicyInformation(x509.ObjectIdentifier("2.23.140.1.2.1"), None)]),
        x509.AuthorityInformationAccess([x509.AccessDescription(x509.AuthorityInformationAccessOID.CA_ISSUERS, url)]),
        x509.CRLDistributionPoints([x509.DistributionPoint([url], None, None, None)]),
        *([x509.SubjectAlternativeName([x509.DNSName(host)])] if host else []),
    ]
