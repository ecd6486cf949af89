import socket
import ssl
import threading
from contextlib import suppress
from datetime import datetime

import pytest
import trustme
from cryptography.hazmat.primitives.asymmetric import rsa
from OpenSSL import SSL
from OpenSSL._util import lib

from tests.support.probing import probe, verdict
from tests.support.web import own_name


@pytest.mark.parametrize(
    ("certificate", "complaint"),
    [
        (
            lambda authority: trustme.CA().issue_cert("a.test"),
            "unable to get local issuer certificate: the chain is incomplete, or its root is not trusted",
        ),
        (lambda authority: authority.issue_cert("other.test"), "hostname mismatch"),
        (lambda authority: authority.issue_cert("x@a.test", common_name="a.test"), "hostname mismatch"),
        (
            lambda authority: authority.issue_cert(
                "a.test", not_before=datetime(2001, 1, 1), not_after=datetime(2002, 1, 1)
            ),
            "certificate has expired",
        ),
    ],
    ids=["unknown issuer", "wrong name", "only a common name", "expired"],
)
def test_a_bad_certificate_is_recorded_and_marked(web, certificate, complaint):
    web.add("a.test", own_name)
    web.certificates["a.test"] = web.context(certificate(web.authority))
    record = probe(web, "a.test")
    assert (record["url"], record["status"]) == ("https://a.test/", 200)
    assert verdict(record) == {"verified": False, "error": complaint}
    assert len(web.requests) == 1


@pytest.mark.parametrize(
    ("host", "named", "verified"),
    [
        ("b.a.test", "*.a.test", True),
        ("c.b.a.test", "*.a.test", False),
        ("a.test", "*.a.test", False),
        ("my_blog.a.test", "*.a.test", True),
        ("my_blog.a.test", "*.b.test", False),
        ("my_blog.b.a.test", "*.a.test", False),
        ("blog-.a.test", "*.a.test", True),
        ("a.xn--p1ai", "a.xn--p1ai", True),
        ("a.xn--p1ai", "b.xn--p1ai", False),
        ("127.0.0.1", "127.0.0.1", True),
        ("127.0.0.1", "127.0.0.2", False),
    ],
)
def test_names_are_matched_as_a_browser_does(web, host, named, verified):
    web.add(host, own_name)
    web.certificates[host] = web.context(web.authority.issue_cert(named))
    assert probe(web, host)["tls"]["verified"] is verified


def test_an_odd_name_does_not_excuse_an_unknown_issuer(web):
    web.add("my_blog.a.test", own_name)
    web.certificates["my_blog.a.test"] = web.context(trustme.CA().issue_cert("*.a.test"))
    assert not probe(web, "my_blog.a.test")["tls"]["verified"]


def test_the_ca_file_may_hold_an_intermediate(web):
    middle = trustme.CA().create_child_ca()
    middle.cert_pem.write_to_path(web.ca_file)
    web.add("a.test", own_name)
    web.certificates["a.test"] = web.context(middle.issue_cert("a.test"))
    assert verdict(probe(web, "a.test")) == {"verified": True}


def test_a_server_with_one_rare_group(web):
    web.add("a.test", own_name)
    web.tls.set_ecdh_curve("X448")
    assert verdict(probe(web, "a.test")) == {"verified": True, "legacy": True}


def test_a_server_that_signs_only_with_sha_1(web):
    """Python's own TLS cannot be told to."""
    context = SSL.Context(SSL.TLS_SERVER_METHOD)
    context.set_max_proto_version(SSL.TLS1_2_VERSION)
    context.set_cipher_list(b"ECDHE-RSA-AES128-SHA:@SECLEVEL=0")
    assert lib.SSL_CTX_set1_sigalgs_list(context._context, b"RSA+SHA1")
    web.authority.issue_cert("a.test", key_type=trustme.KeyType.RSA).configure_cert(context)

    def serve():
        for _ in ("strict", "legacy"):
            with listener.accept()[0] as connection, suppress(SSL.Error):
                secure = SSL.Connection(context, connection)
                secure.set_accept_state()
                secure.recv(4096)
                secure.sendall(b"HTTP/1.1 204 Old\r\n\r\n")

    web.add("a.test", own_name)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        record = probe(web, "a.test", https_port=listener.getsockname()[1])
    assert (record["status"], verdict(record)) == (204, {"verified": True, "legacy": True})


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_tls_1_0_is_recorded_and_marked(web):
    web.add("a.test", own_name)
    web.certificates["a.test"] = web.context(web.authority.issue_cert("a.test"))
    for context in (web.tls, web.certificates["a.test"]):
        context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1
        context.set_ciphers("DEFAULT:@SECLEVEL=0")
    assert verdict(probe(web, "a.test")) == {"verified": True, "legacy": True}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_old_tls_does_not_excuse_a_weak_key(web, monkeypatch):
    monkeypatch.setattr(trustme.KeyType, "_generate_key", lambda _: rsa.generate_private_key(65537, 1024))
    web.add("a.test", own_name)
    web.certificates["a.test"] = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    for context in (web.tls, web.certificates["a.test"]):
        context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1
        context.set_ciphers("DEFAULT:@SECLEVEL=0")
    web.authority.issue_cert("a.test").configure_cert(web.certificates["a.test"])
    assert verdict(probe(web, "a.test")) == {"verified": False, "error": "certificate key too weak", "legacy": True}


@pytest.mark.parametrize("cipher", ["ECDHE-RSA-AES256-SHA", "AES128-SHA", "ECDHE-RSA-CHACHA20-POLY1305"])
def test_a_server_with_one_cipher(web, cipher):
    web.add("a.test", own_name)
    web.certificates["a.test"] = web.context(web.authority.issue_cert("a.test", key_type=trustme.KeyType.RSA))
    for context in (web.tls, web.certificates["a.test"]):
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers(cipher)
    assert verdict(probe(web, "a.test")) == {"verified": True}


def test_one_dropped_handshake_is_no_sign_of_old_tls(web):
    choose, hellos = web.tls.sni_callback, []

    def drop_the_first(connection, name, context):
        hellos.append(name)
        if len(hellos) == 1:
            socket.socket.shutdown(connection, socket.SHUT_RDWR)
        return choose(connection, name, context)

    web.tls.sni_callback = drop_the_first
    web.add("a.test", own_name)
    assert verdict(probe(web, "a.test")) == {"verified": True}


def test_without_tls_it_falls_back_to_http(web):
    web.add("a.test", own_name)
    web.certificates["a.test"] = None
    record = probe(web, "a.test")
    assert (record["url"], record["tls"]) == ("http://a.test/", None)


def test_a_server_that_predates_secure_renegotiation_is_not_hung_up_on(web):
    """No current library can play such a server, so this one only says hello, and listens for an alert."""
    hello = b"\x03\x03" + bytes(32) + b"\0" + b"\xc0\x2f" + b"\0"
    heard = []

    def serve():
        connection, _ = listener.accept()
        with connection:
            connection.recv(4096)
            connection.sendall(b"\x16\x03\x03\0\x2a\x02\0\0\x26" + hello)
            heard.append(connection.recv(4096))

    web.add("a.test", own_name)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = threading.Thread(target=serve)
        server.start()
        probe(web, "a.test", https_port=listener.getsockname()[1], timeout=2, retries=0)
        server.join()
    assert heard == [b""]
