"""What is recorded of a certificate, and that a remembered issuer changes no verdict."""

import hashlib
import ipaddress
import ssl

import dns.message
import dns.rcode
import dns.rdatatype
import dns.rrset
import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding
from hypothesis import given
from hypothesis import strategies as st

from tests.support.pki import issue, serving
from tests.support.probing import probe, probe_all, verdict
from tests.support.web import own_name, redirect
from trawl.core.net.probe import certificates
from trawl.demo.loopback import Web


@pytest.fixture
def root(web):
    root = issue("Root", authority=True)
    web.ca_file.write_bytes(root.pem)
    return root


def serve(web, host, *chain):
    web.add(host, own_name)
    web.certificates[host] = serving(*chain)


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_the_facts_of_a_certificate(web, root, version):
    middle = issue("Middle", root, authority=True)
    names = [x509.DNSName("a.test"), x509.RFC822Name("x@a.test"), x509.IPAddress(ipaddress.ip_address("::1"))]
    leaf = issue("a.test", middle, key=rsa.generate_private_key(65537, 2048), alt_names=names, days=(-1, 20_000))
    serve(web, "a.test", leaf, middle)
    web.tls.maximum_version = version
    facts = probe(web, "a.test")["tls"]
    assert "AES" in facts.pop("cipher")
    assert facts == {
        "verified": True,
        "version": version.name.replace("_", "."),
        "issuer": "Middle",
        "issuer_org": "Société Middle",
        "subject": "a.test",
        "names": ["a.test", "::1"],
        "not_before": leaf.certificate.not_valid_before_utc,
        "not_after": leaf.certificate.not_valid_after_utc,
        "key": "RSA 2048",
        "sha256": hashlib.sha256(leaf.certificate.public_bytes(Encoding.DER)).hexdigest(),
    }


@given(st.lists(st.from_regex(r"[a-z]{1,60}(\.[a-z]{1,60}){1,3}", fullmatch=True), min_size=1), st.integers(0, 2000))
def test_names_are_read_whole_and_a_cut_certificate_raises_nothing(names, cut):
    der = issue("x", alt_names=list(map(x509.DNSName, names))).certificate.public_bytes(Encoding.DER)
    assert certificates.names(der) == names
    assert len(certificates.names(der[:cut])) <= len(names)


def test_an_omitted_intermediate_is_called_that(web, root):
    access = x509.AccessDescription(
        x509.AuthorityInformationAccessOID.CA_ISSUERS, x509.UniformResourceIdentifier("http://ca.test/")
    )
    middle = issue("Middle", root, authority=True)
    serve(web, "a.test", issue("a.test", middle, extensions=[x509.AuthorityInformationAccess([access])]))
    assert probe(web, "a.test")["tls"]["error"].startswith("the chain is incomplete")


def test_no_verdict_depends_on_which_site_came_first(web, root):
    middle, twin = issue("Middle", root, authority=True), issue("Middle", root, authority=True)
    only_good = x509.NameConstraints([x509.DNSName("good.test")], None)
    upper = issue("Upper", root, authority=True, extensions=[only_good])
    lower = issue("Lower", upper, authority=True)
    for_clients = x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.CLIENT_AUTH])
    chains = {
        "good.test": (issue("good.test", middle), middle),
        "bare.test": (issue("bare.test", middle),),
        "forged.test": (issue("forged.test", twin), middle),
        "expired.test": (issue("expired.test", middle, days=(-9, -1)), middle),
        "misnamed.test": (issue("good.test", middle), middle),
        "client.test": (issue("client.test", middle, extensions=[for_clients]), middle),
        "in.good.test": (issue("in.good.test", lower), lower, upper),
        "outside.test": (issue("outside.test", lower), lower, upper),
    }
    for host, chain in chains.items():
        serve(web, host, *chain)
    alone = {host: verdict(probe(web, host)) for host in chains}
    assert [host for host in alone if alone[host]["verified"]] == ["good.test", "in.good.test"]
    twice = [*chains, *chains]
    assert list(map(verdict, probe_all(web, twice, in_turn=True))) == [alone[host] for host in twice]


def test_openssl_matches_odd_names_and_addresses_whatever_was_checked_before(web, root):
    middle = issue("Middle", root, authority=True)
    named = {  # each host, the name in its certificate, and whether that covers it
        "a.test": ("A.TEST", True),
        "my_blog.a.test": ("my_blog.a.test", True),
        "127.0.0.1": ("127.0.0.1", False),  # as a DNS name
        "my_shop.a.test": ("my_blog.a.test", False),
        "www.a.test": ("w*.a.test", False),
        "w_w.a.test": ("w*.a.test", False),
        "x-.b.test": ("*.a.test", False),
        "b.my_zone.test": ("b.my_zone.test", True),
        "b.test": ("b.test", True),
    }
    for host, (name, _) in named.items():
        serve(web, host, issue(name, middle), middle)
    good, bad = {"verified": True}, {"verified": False, "error": "hostname mismatch"}
    found = dict(zip(named, map(verdict, probe_all(web, named, in_turn=True)), strict=True))
    assert found == {host: good if covers else bad for host, (_, covers) in named.items()}


def test_aliases_are_recorded_in_order(web):
    def alias(name, answer):
        answer.answer[:] = [
            dns.rrset.from_text("a.test.", 0, "IN", "CNAME", "shop.host.test."),
            dns.rrset.from_text("shop.host.test.", 0, "IN", "CNAME", "Edge.CDN.test."),
            dns.rrset.from_text("edge.cdn.test.", 0, "IN", "A", "127.0.0.1"),
        ]
        return answer

    web.add("a.test", own_name)
    assert probe(web, "a.test")["cname"] == []
    web.on_query = alias
    assert probe(web, "a.test")["cname"] == ["shop.host.test", "edge.cdn.test"]


def zone(web, aliases, lame=()):
    """Make the web's resolver follow these aliases, as a recursive one does."""

    def answer_for(name, answer):
        wants_alias = answer.question[0].rdtype == dns.rdatatype.CNAME
        links = []
        while name in aliases and len(links) < (1 if wants_alias else 9):
            links.append(dns.rrset.from_text(f"{name}.", 0, "IN", "CNAME", f"{aliases[name]}."))
            name = aliases[name]
        if wants_alias and links:
            answer.answer[:] = links
            answer.set_rcode(dns.rcode.NOERROR)
        elif name in lame or name in aliases:
            answer.set_rcode(dns.rcode.SERVFAIL)
        elif links:
            end = Web.resolve(web, dns.message.make_query(name, answer.question[0].rdtype))
            answer.answer[:] = links + end.answer
            answer.set_rcode(end.rcode())
        return answer

    web.on_query = answer_for


def test_a_name_that_leads_to_no_address_keeps_its_aliases(web):
    aliases = {"shop.test": "a.host.test", "a.host.test": "gone.test", "old.test": "lame.test"}
    aliases |= {"empty.test": "bare.test", "six.test": "only6.test", "loop.test": "loop.test"}
    zone(web, aliases, lame=["lame.test"])
    web.add("six.test", own_name)
    web.add("www.empty.test", own_name)
    web.addresses |= {"bare.test": [], "only6.test": ["::ffff:127.0.0.1"]}
    expected = {
        "six.test": ("ok", ["only6.test"]),
        "shop.test": ("dns_not_found", ["a.host.test", "gone.test"]),
        "empty.test": ("dns_not_found", ["bare.test"]),
        "old.test": ("dns_error", ["lame.test"]),
        "loop.test": ("dns_error", ["loop.test"]),
        "typo.test": ("dns_not_found", []),
        "lame.test": ("dns_error", None),
    }
    records = probe_all(web, expected, retries=0)
    assert [(each["outcome"], each["cname"]) for each in records] == list(expected.values())


def test_each_hop_keeps_its_own_certificate_and_aliases(web, root):
    zone(web, {"sso.test": "edge.test"})
    web.addresses["edge.test"] = ["127.0.0.1"]
    serve(web, "sso.test", leaf := issue("sso.test", root, days=(-1, 2)))
    serve(web, "idp.test", issue("idp.test", root))
    web.add("sso.test", redirect("https://idp.test/"))
    record = probe(web, "sso.test")
    [hop] = record["hops"]
    assert (hop["tls"]["not_after"], hop["cname"]) == (leaf.certificate.not_valid_after_utc, ["edge.test"])
    assert (hop["tls"].keys(), record["tls"]["names"], record["cname"]) == (record["tls"].keys(), ["idp.test"], [])


def test_a_host_that_shakes_hands_and_says_nothing_keeps_its_certificate(web):
    web.add("a.test", lambda _: None)
    record = probe(web, "a.test", retries=0)
    assert (record["outcome"], record["ip"], record["tls"]["names"]) == ("reset", "127.0.0.1", ["a.test"])
