"""Who gets an answer from the web app."""

import pytest
from flask import Request

from tests.support.app import serve
from trawl.web import access


def asked(method="GET", host="localhost:8002", **headers):
    return Request.from_values(
        method=method, headers={"Host": host} | {k.replace("_", "-"): v for k, v in headers.items()}
    )


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:9000", "127.0.0.1:8002", "127.9.9.9", "[::1]:8002"])
def test_loopback_is_known_by_any_spelling_and_port(host):
    assert access.addressed_to_loopback(asked(host=host))


@pytest.mark.parametrize(
    "host", ["other.test", "localhost.other.test", "127.0.0.1.other.test:8002", "a@localhost", "[::2]"]
)
def test_other_names_are_not_loopback(host):
    assert not access.addressed_to_loopback(asked(host=host))


@pytest.mark.parametrize(
    ("method", "headers", "foreign"),
    [
        ("POST", {}, False),
        ("POST", {"Origin": "http://localhost:8002"}, False),
        ("POST", {"Origin": "https://proxy.test", "Sec_Fetch_Site": "same-origin"}, False),
        ("POST", {"Origin": "http://localhost:3000"}, True),
        ("POST", {"Origin": "null"}, True),
        ("POST", {"Referer": "http://other.test/localhost:8002"}, True),
        ("POST", {"Sec_Fetch_Site": "same-site", "Sec_Fetch_Dest": "document"}, True),
        ("GET", {"Origin": "http://other.test"}, True),
        ("GET", {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "script"}, True),
        ("GET", {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "iframe"}, True),
        ("GET", {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "document"}, False),
        ("GET", {"Referer": "http://wiki.test/"}, False),
    ],
)
def test_another_sites_page_may_only_link_here(method, headers, foreign):
    assert access.from_another_site(asked(method, **headers)) is foreign


def test_a_plain_client_needs_nothing(app):
    answer = app.get("/healthz")
    assert (answer.status_code, answer.json()) == (200, {"status": "ok", "mongodb": True, "redis": True})
    assert answer.headers["Cross-Origin-Resource-Policy"] == "same-origin"
    assert "Set-Cookie" not in answer.headers


def test_errors_under_api_are_json(app):
    for code, headers in [(404, {}), (403, {"Host": "other.test"}), (403, {"Origin": "http://other.test"})]:
        answer = app.get("/api/nothing", headers=headers)
        assert answer.status_code == answer.json()["code"] == code
        assert answer.json().keys() == {"code", "message"}


def test_beyond_loopback_it_refuses_to_start_without_a_token(machine):
    for command in ("serve", "up"):
        assert "TRAWL_API_TOKEN" in machine(command, "--host", "0.0.0.0", code=2).stderr
    assert not machine.processes()


def test_a_token_is_asked_for_everywhere_but_healthz(tenant):
    with serve(tenant, env={"TRAWL_API_TOKEN": "s3cret"}) as app:
        assert app.get("/healthz").status_code == 200
        for path in ("/", "/rq/", "/metrics", "/api/v1/feeds/", "/static/overview.js", "/nothing"):
            assert app.get(path).status_code == 401
        assert "Basic" in app.get("/").headers["WWW-Authenticate"]
        for wrong in ("Bearer s3cre", "Bearer ", "Bearer s3crét", "Basic !!", "s3cret"):
            assert app.get("/nothing", headers={"Authorization": wrong}).status_code == 401
        assert app.get("/nothing", headers={"Authorization": "Bearer s3cret", "Host": "vm.test"}).status_code == 404
        assert app.get("/nothing", auth=("anyone", "s3cret")).status_code == 404
        # A browser adds a remembered password to another site's requests too.
        assert app.post("/nothing", auth=("", "s3cret"), headers={"Origin": "http://other.test"}).status_code == 403
