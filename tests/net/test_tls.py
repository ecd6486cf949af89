import select
import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from datetime import datetime

import pytest
import trustme
from cryptography.hazmat.primitives.asymmetric import ed25519, rsa
from OpenSSL import SSL
from OpenSSL._util import lib

from tests.support.pki import issue, serving
from tests.support.probing import probe, verdict
from tests.support.web import own_name
from trawl.core.net.probe.tls import QuickSession, TlsSession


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

    def script(secure):
        secure.recv(4096)
        secure.sendall(b"HTTP/1.1 204 Old\r\n\r\n")

    with scripted(web, context, script) as port:
        record = probe(web, "a.test", https_port=port)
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


@pytest.mark.parametrize(
    "cipher", ["ECDHE-RSA-AES256-SHA", "ECDHE-RSA-AES256-SHA384", "AES128-SHA", "ECDHE-RSA-CHACHA20-POLY1305"]
)
def test_a_server_with_one_cipher(web, cipher):
    web.add("a.test", own_name)
    web.certificates["a.test"] = web.context(web.authority.issue_cert("a.test", key_type=trustme.KeyType.RSA))
    for context in (web.tls, web.certificates["a.test"]):
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers(cipher)
    record = probe(web, "a.test")
    assert (verdict(record), record["tls"]["cipher"]) == ({"verified": True}, cipher)


def count_hellos(web):
    choose, hellos = web.tls.sni_callback, []
    web.tls.sni_callback = lambda *arguments: hellos.append(1) or choose(*arguments)
    return hellos


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_bad_certificate_takes_no_second_handshake(web, version):
    web.add("a.test", own_name)
    web.certificates["a.test"] = web.context(trustme.CA().issue_cert("other.test"))
    web.tls.maximum_version, hellos = version, count_hellos(web)
    assert (probe(web, "a.test")["tls"]["verified"], len(hellos)) == (False, 1)


def test_an_edwards_key_is_no_sign_of_old_tls(web):
    root = issue("Root", authority=True)
    web.ca_file.write_bytes(root.pem)
    web.add("a.test", own_name)
    web.certificates["a.test"] = serving(issue("a.test", root, key=ed25519.Ed25519PrivateKey.generate()))
    record = probe(web, "a.test")
    assert (verdict(record), record["tls"]["key"]) == ({"verified": True}, "ED25519")


def shake_hands(client, plain, context):
    """The server's side of a finished handshake with a client on the other end of `plain`."""
    server = context.wrap_socket(plain, server_side=True, do_handshake_on_connect=False)
    for _ in range(4):
        with suppress(SSL.WantReadError):
            client.do_handshake()
            return server
        with suppress(ssl.SSLWantReadError):
            server.do_handshake()
    raise AssertionError("the handshake did not end")


@pytest.fixture
def pair():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.setblocking(False)
        theirs.setblocking(False)
        yield ours, theirs


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
@pytest.mark.parametrize("group", ["X25519", "secp384r1"], ids=["first hello", "second hello"])
@pytest.mark.parametrize("asks", [False, True])
@pytest.mark.parametrize("quick", [False, True])
def test_both_libraries_tell_the_same_of_a_handshake(pair, version, group, asks, quick):
    leaf = issue("a.test", middle := issue("Middle", authority=True))
    context = serving(leaf, middle)
    context.maximum_version, context.verify_mode = version, ssl.CERT_OPTIONAL if asks else ssl.CERT_NONE
    context.set_ecdh_curve(group)
    client = QuickSession("a.test", pair[0]) if quick else TlsSession("a.test", False, pair[0])
    with shake_hands(client, pair[1], context):
        cipher = "TLS_AES_256_GCM_SHA384" if version == ssl.TLSVersion.TLSv1_3 else "ECDHE-ECDSA-AES256-GCM-SHA384"
        assert (client.asked_for_certificate, client.agreed()) == (asks, (version.name.replace("_", "."), cipher))
        assert client.chain() == [ssl.PEM_cert_to_DER_cert(each.pem.decode()) for each in (leaf, middle)]


def test_a_request_that_the_socket_takes_in_pieces_is_sent_once(pair):
    client, request, heard = QuickSession("a.test", pair[0]), bytes(range(256)) * 4000, b""
    with shake_hands(client, pair[1], serving(issue("a.test"))) as server:
        sent = waits = 0
        while not sent:
            try:
                sent = client.send(request)
            except SSL.WantWriteError:
                waits += 1
            with suppress(ssl.SSLWantReadError):
                while data := server.recv(65536):
                    heard += data
    assert waits and (sent, heard) == (len(request), request)


@contextmanager
def scripted(web, context, script):
    """The port of a server for a.test that runs `script` on each connection."""

    def serve():
        with suppress(OSError):
            while plain := listener.accept()[0]:
                with plain, suppress(SSL.Error):
                    secure = SSL.Connection(context, plain)
                    secure.set_accept_state()
                    script(secure)

    web.add("a.test", own_name)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1]


def test_a_server_that_renegotiates_before_it_answers(web):
    context = SSL.Context(SSL.TLS_SERVER_METHOD)
    context.set_max_proto_version(SSL.TLS1_2_VERSION)
    web.authority.issue_cert("a.test").configure_cert(context)

    def script(secure):
        secure.recv(4096)
        secure.renegotiate()
        secure.do_handshake()
        secure.setblocking(False)
        while secure.renegotiate_pending():
            select.select([secure], [], [], 5)
            with suppress(SSL.WantReadError):
                secure.recv(1)
        secure.sendall(b"HTTP/1.1 204 Again\r\n\r\n")

    with scripted(web, context, script) as port:
        record = probe(web, "a.test", https_port=port, retries=0)
    assert (record["status"], verdict(record)) == (204, {"verified": True})


def test_a_server_that_shows_a_certificate_without_holding_its_key_is_refused(pair):
    """TLS 1.2 sends the certificate in the clear, so a good one can be put in the place of the server's own."""
    own, stolen = issue("a.test"), issue("a.test")
    context = serving(own)
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = QuickSession("a.test", pair[0])
    with pytest.raises(SSL.WantReadError):
        client.do_handshake()
    incoming.write(pair[1].recv(4096))
    with pytest.raises(ssl.SSLWantReadError):
        context.wrap_bio(incoming, outgoing, server_side=True).do_handshake()
    keys = (each.key.public_key().public_numbers() for each in (own, stolen))
    pair[1].sendall(outgoing.read().replace(*(key.x.to_bytes(32) + key.y.to_bytes(32) for key in keys)))
    with pytest.raises(SSL.Error, match="bad signature"):
        client.do_handshake()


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
