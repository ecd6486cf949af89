"""A user's secrets go only to their own host, and only over verified TLS or a typed http://."""

import ssl
from contextlib import closing

import pytest
import trustme

from tests.support.probing import probe, probe_all
from tests.support.web import own_name, redirect
from trawl.core.jobs.site_options import SiteOptions
from trawl.core.net.fetch.http_fetcher import HttpFetcher
from trawl.demo.loopback import Response

SECRETS = (["Authorization", "Bearer s3cr3t"], ["Cookie", "id=s3cr3t"], ["X-Api-Key", "s3cr3t"])
GIVEN = (*SECRETS, ["Accept-Language", "da"])


def told(web):
    """The requests that held any secret."""
    return [(each.host, each.secure) for each in web.requests if "s3cr3t" in str(each.headers)]


@pytest.mark.parametrize("flags", [{}, {"method": "head"}, {"page": True, "check_http": True, "check_cors": True}])
def test_a_host_that_does_not_prove_who_it_is_gets_no_secret_and_the_record_says_so(web, flags):
    certificates = {
        "good.test": web.context(web.authority.issue_cert("good.test")),
        "forged.test": web.context(trustme.CA().issue_cert("forged.test")),
        "misnamed.test": web.context(web.authority.issue_cert("good.test")),
        "plain.test": None,
    }
    web.certificates |= certificates
    for host in certificates:
        web.add(host, own_name)
    records = probe_all(web, certificates, headers=GIVEN, **flags)
    assert told(web) == [("good.test", True)]
    assert [each.get("error") for each in records] == [
        None,
        "--header withheld from https://forged.test: its certificate did not verify",
        "--header withheld from https://misnamed.test: its certificate did not verify",
        "--header withheld from http://plain.test: it is not HTTPS, and was not given as http://",
    ]
    assert {web.asked(host)[0].headers["Accept-Language"] for host in certificates} == {"da"}


def test_a_header_that_is_no_secret_is_not_withheld(web):
    web.add("a.test", own_name)
    web.certificates["a.test"] = None
    assert "error" not in probe(web, "a.test", headers=(["Accept-Language", "da"], ["X-Forwarded-For", "192.0.2.1"]))


def test_only_a_typed_http_is_sent_in_the_clear(web):
    web.add("a.test", own_name)
    guessed = probe_all(web, ["a.test:80", f"a.test:{web.http_port}"], headers=SECRETS)
    assert (told(web), ["withheld" in each["error"] for each in guessed]) == ([], [True, True])
    assert "error" not in probe(web, "http://a.test/", headers=SECRETS, check_http=True)
    assert told(web) == [("a.test", False)]


def test_a_redirect_from_a_guessed_http_cannot_choose_the_port_that_gets_the_secret(web):
    other_port = web.listen("127.0.0.1", 0, secure=True)
    way = {"/": f"https://a.test:{other_port}/other", "/other": "https://a.test/own"}
    web.add("a.test", lambda request: redirect(way[request.path])(request) if request.path in way else Response())
    probe(web, "a.test:80", headers=SECRETS)
    assert [each.path for each in web.requests if each.headers["X-Api-Key"]] == ["/own"]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_old_tls_gets_no_secret(web):
    web.add("a.test", own_name)
    web.certificates["a.test"] = web.context(web.authority.issue_cert("a.test"))
    for context in (web.tls, web.certificates["a.test"]):
        context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1
        context.set_ciphers("DEFAULT:@SECLEVEL=0")
    assert (probe(web, "a.test", headers=SECRETS)["error"][-16:], told(web)) == ("it needs old TLS", [])


def test_a_site_job_says_why_its_own_host_got_no_login(web, tmp_path):
    for host in ("a.test", "b.test"):
        web.add(host, lambda _: Response(401))
    reach = {"resolver": web.resolver, "allow_private": True, "ca_pem": web.ca_file.read_text()}
    with closing(
        HttpFetcher(SiteOptions(homes=(web.url("a.test"),), headers=SECRETS, **reach), tmp_path, {})
    ) as fetcher:
        own, outside, plain = map(
            fetcher.fetch, [web.url("a.test"), web.url("b.test"), web.url("a.test", secure=False)]
        )
    assert (own.error, own.warning, outside.error, outside.warning) == (None,) * 4
    assert plain.error == plain.warning and "withheld" in plain.error and "not HTTPS" in plain.error
