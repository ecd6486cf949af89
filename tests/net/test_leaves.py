"""The short check of a usual leaf gives what OpenSSL gives, and leaves every other to it."""

import ipaddress

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID

from tests.support.pki import issue
from trawl.core.net.probe.verifier import Verifier

ROOT = issue("Root", authority=True)
KEY_ID = x509.SubjectKeyIdentifier(bytes(20))
MIDDLE = issue("Middle", ROOT, authority=True, extensions=[KEY_ID])
RSA_MIDDLE = issue("Middle", ROOT, authority=True, key=rsa.generate_private_key(65537, 2048))
URL = x509.UniformResourceIdentifier("http://ca.test/")
HOST = "www.a.test"


def usage(signs=False, issues=False):
    return x509.KeyUsage(signs, False, False, False, False, issues, False, False, False)


def unknown(identifier, value=b"\5\0"):
    return x509.UnrecognizedExtension(x509.ObjectIdentifier(identifier), value)


def leaf(*extensions, by=MIDDLE, name=HOST, **given):
    return issue(name, by, extensions=extensions, **given)


def der(each):
    return each.certificate.public_bytes(Encoding.DER)


PUBLIC = (
    usage(signs=True),
    x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]),
    x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(KEY_ID),
    x509.CertificatePolicies([x509.PolicyInformation(x509.ObjectIdentifier("2.23.140.1.2.1"), None)]),
    x509.AuthorityInformationAccess([x509.AccessDescription(x509.AuthorityInformationAccessOID.CA_ISSUERS, URL)]),
    unknown("2.999.1", bytes(20)),
    x509.SubjectKeyIdentifier(b"1" * 20),
    x509.CRLDistributionPoints([x509.DistributionPoint([URL], None, None, None)] * 2),
)
USUAL = {
    "as public authorities issue": leaf(*PUBLIC),
    "a wildcard": leaf(name="*.a.test"),
    "many names": leaf(alt_names=[x509.DNSName(f"{'w' * count}.a.test") for count in range(1, 60)]),
    "P-384": leaf(key=ec.generate_private_key(ec.SECP384R1())),
    "RSA": leaf(key=RSA_MIDDLE.key),
}
UNUSUAL = {
    "an address too": leaf(alt_names=[x509.DNSName(HOST), x509.IPAddress(ipaddress.ip_address("::1"))]),
    "capitals": leaf(name="WWW.A.TEST"),
    "Ed25519": leaf(key=ed25519.Ed25519PrivateKey.generate()),
}
WRONG = {
    "forged": leaf(by=issue("Middle", ROOT, authority=True)),
    "another issuer's name": leaf(by=issue("Other", ROOT, authority=True, key=MIDDLE.key)),
    "another issuer's key": leaf(x509.AuthorityKeyIdentifier(b"2" * 20, None, None)),
    "expired": leaf(days=(-9, -1)),
    "not yet valid": leaf(days=(1, 9)),
    "another name": leaf(name="a.test"),
    "a wildcard too high": leaf(name="*.test"),
    "only a common name": leaf(alt_names=[x509.RFC822Name(HOST)]),
    "for clients": leaf(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])),
    "for Netscape's clients": leaf(unknown("2.16.840.1.113730.1.1", b"\3\2\7\x80")),
    "may not sign": leaf(usage(issues=True)),
    "a weak RSA key": leaf(key=rsa.generate_private_key(65537, 1024)),
    "a weak curve": leaf(key=ec.generate_private_key(ec.SECP192R1())),
}


@pytest.fixture
def judge(tmp_path):
    """Gives whether a leaf took the short check, and whether it is good; and asserts that OpenSSL says the same."""
    (tmp_path / "ca.pem").write_bytes(ROOT.pem)
    verifier = Verifier(tmp_path / "ca.pem")

    def judge(leaf, host=HOST, middle=MIDDLE):
        verifier._issuers.clear()
        by_openssl, shortly = {}, {}
        try:
            good = verifier._verify([leaf, der(middle)], host, by_openssl) is None
        except ValueError:
            good = False
        assert verifier._verify([der(issue("first.test", middle)), der(middle)], "first.test", {}) is None
        short = verifier._issuers[der(middle)].vouches(leaf, host, shortly)
        assert list(shortly.items()) == (list(by_openssl.items()) if short else [])
        return short, good

    return judge


@pytest.mark.parametrize("case", [*USUAL, *UNUSUAL, *WRONG])
def test_only_a_usual_and_good_leaf_takes_the_short_check(judge, case):
    assert judge(der((USUAL | UNUSUAL | WRONG)[case])) == (case in USUAL, case not in WRONG)


def test_an_issuer_with_an_rsa_key(judge):
    assert judge(der(leaf(by=RSA_MIDDLE)), middle=RSA_MIDDLE) == (True, True)
    assert judge(der(leaf()), middle=RSA_MIDDLE) == (False, False)


@pytest.mark.parametrize(("name", "host"), [("*.test", "a.test"), ("*.a.test", "b.c.a.test"), ("1.2.3.4", "1.2.3.4")])
def test_a_name_that_only_seems_to_cover_the_host(judge, name, host):
    assert judge(der(leaf(name=name)), host) == (False, False)


def signed_again(part):
    def wrapped(tag, content):
        size = len(content).to_bytes(2).lstrip(b"\0")
        return bytes([tag]) + (size if len(content) < 128 else bytes([0x80 + len(size)]) + size) + content

    signature = MIDDLE.key.sign(part, ec.ECDSA(hashes.SHA256()))
    return wrapped(0x30, part + bytes.fromhex("300a06082a8648ce3d040302") + wrapped(3, b"\0" + signature))


@pytest.mark.filterwarnings("ignore::cryptography.utils.CryptographyDeprecationWarning")
@pytest.mark.parametrize("bit", [0x01, 0x80])
def test_no_byte_that_the_issuer_signs_makes_the_short_check_more_lenient(judge, bit):
    part = leaf(*PUBLIC).certificate.tbs_certificate_bytes
    changed = (part[:place] + bytes([byte ^ bit]) + part[place + 1 :] for place, byte in enumerate(part))
    verdicts = {judge(signed_again(each)) for each in changed}
    assert verdicts >= {(True, True), (False, False)} and (True, False) not in verdicts
