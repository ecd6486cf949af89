import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.analyses.seeding import AWS, GITHUB, JWT, site
from trawl.analysis.masking import MASK, mask, mask_name, public


@pytest.mark.parametrize(
    ("name", "value", "masked"),
    [
        ("x-a", f"id {AWS}, then {GITHUB}", f"id AKIA{MASK}, then ghp_{MASK}"),
        ("x-a", "redis://:p@ss/w0rd@db.test/0", f"redis://:{MASK}@db.test/0"),
        ("x-api-key", "a1b2c3d4", MASK),
        ("authorization", "Token a1b2c3d4e5", f"Token {MASK}"),
        ("x-auth-token", "Token a1b2c3d4e5", f"Token {MASK}"),
        ("x-api-key", "a1b2c3d4, e5f6g7h8", MASK),
        ("x-auth", "a1b2c3d4e5f6g7", MASK),
        ("x-a", "/in?pass=hunter2&bypass=always", f"/in?pass={MASK}&bypass=always"),
        ("x-a", f"https://{'a1b2' * 10}@git.test/a.git", f"https://{MASK}@git.test/a.git"),
        ("x-a", '{"Cookie": "sid=a1b2; b=c3d4", "Host": "a"}', f'{{"Cookie": "sid={MASK}", "Host": "a"}}'),
        ("x-csrf-token", "a1b2c3d4e5f6g7", MASK),
        ("location", "/a;jsessionid=A1B2C3D4E5?b=1", f"/a;jsessionid={MASK}?b=1"),
        ("set-cookie", "sid=a1b2c3d4e5; Path=/", f"sid={MASK}; Path=/"),
        ("set-cookie", "flavour=oatmeal; Path=/", "flavour=oatmeal; Path=/"),
    ],
)
def test_only_the_secret_is_masked(name, value, masked):
    assert mask(value, name) == masked


AROUND = st.text('aZ0 =:;/@%-_."é')


@given(AROUND, st.sampled_from([AWS, GITHUB, JWT]), AROUND)
def test_a_key_is_masked_whatever_stands_around_it(before, key, after):
    assert key[4:] not in mask(f"{before} {key} {after}")


def test_a_key_sent_as_a_name_is_masked_in_lower_case_too():
    assert mask_name(f"x-{AWS}".lower()) == f"x-akia{MASK}"


@pytest.mark.parametrize(
    ("line", "masked"),
    [
        ("Set-Cookie: a=1; Path=/; Max-Age=60", "a=#; Path=/; Max-Age=60"),
        ("set-cookie: a=x=y==", "a=#"),
        ('Set-Cookie: a="x;y"; Secure', "a=#; Secure"),
        ("Set-Cookie: nameless; Secure", "#; Secure"),
        ("Set-Cookie: a=; Secure", "a=; Secure"),
        ("Set-Cookie: a=1; Expires=Thu, 01 Jan 2099, b=2; Secure", "a=#; Expires=Thu, 01 Jan 2099, b=#; Secure"),
        ("Set-Cookie: a=1, b=2", "a=#"),
        ("Set-Cookie2: a=1", "a=#"),
        ("X-Forwarded-Cookie: a=1; b=2", "a=#; b=#"),
        ("Vary: Cookie", "Cookie"),
    ],
)
def test_public_masks_every_cookie_value(line, masked):
    assert public(site(line))["headers"][0][1] == masked.replace("#", MASK)


def test_public_masks_wherever_a_secret_stands():
    record = site(
        "X-Echo: visitor c00kie/value",
        f"{AWS}: 1",
        "X-Tls: -----BEGIN PRIVATE" + " KEY-----",
        hops=[["Set-Cookie: sid=c00kie/value", "Set-Cookie: home=otter.test", "Location: /?s=c00kie%2Fvalue"]],
        domain="otter.test",
        url="https://otter.test/?s=c00kie%2Fvalue",
        reason=GITHUB,
        error="redirect not followed: ftp://bob:hunter2@files.test/",
        malformed=["MIIEvQIBADANBgkq", "Set-Cookie late=b1scuit", "X-Api-Key k3yk3yk3y"],
        interim=[{"status": 103, "headers": [["Set-Cookie", "early=cracker"]]}],
    )
    before = json.dumps(record)
    masked = public(record)
    del masked["names"]  # never exported
    for secret in ("c00kie", AWS[4:], GITHUB[4:], "hunter2", "MIIEvQ", "b1scuit", "k3yk3y", "cracker"):
        assert secret in before
        assert secret not in json.dumps(masked)
    assert (masked["domain"], masked["url"]) == ("otter.test", f"https://otter.test/?s={MASK}")
    assert json.dumps(record) == before


@pytest.mark.parametrize(
    ("line", "masked"),
    [
        ("X-Remote-Ip: 203.0.113.9", "#"),
        ("X-Client-Ip: 3405803785", "#"),
        ("X-Hello: 127.0.0.1", "#"),
        ("X-Hello: you are 10.1.2.3:51234.", "you are #:51234."),
        ("X-Served-By: web1 for 203.0.113.9", "web1 for #"),
        ('Forwarded: for="[2001:db8::9]:4711";proto=https', 'for="[#]:4711";proto=https'),
        ("X-Debug: ip:2001:db8:0:0:0:0:0:9,a:::ffff:203.0.113.9,b=::1", "ip:#,a:#,b=#"),
        ("X-Trace: 203.0.113.9.1697313694", "#.1697313694"),
        ("Location: /in?q=a%3D203.0.113.9&b=2001%3Adb8%3A%3A9", "/in?q=a%3D#&b=#"),
        ("Location: https://a.test/geo/203.0.113.9", "https://a.test/geo/#"),
        ("Set-Cookie: seen_203.0.113.9=1; Comment=2001:db8::9", "seen_#=#; Comment=#"),
        ("X-Remote-Host: 203-0-113-9.isp.test", "#.isp.test"),
        ("X-Who: MjAzLjAuMTEzLjk=", "#"),
        ("X-Lb-Id: CB007109:7410_3626FACC:01BB_69703E33", "#:7410_3626FACC:01BB_69703E33"),
        ("X-Contact: Jo <jo.o'neil+x@mail.otter.test>, bo@otter.test.", "Jo <#>, #."),
        ("Link: <mailto:jo@otter.test>, </a?to=jo%40otter.test>", "<mailto:#>, </a?to=#>"),
        ("X-Contact: jo [at] otter [dot] test, or jo at otter dot test", "#, or #"),
        ("X-Contact: am9Ab3R0ZXIudGVzdA==", "#"),
        ("CF-IPCountry: FR", "#"),
        ("CloudFront-Viewer-City: Lyon", "#"),
        ("X-Vercel-IP-Timezone: Europe/Paris", "#"),
        ("X-GeoIP: 45.76,4.83", "#"),
        ('Server-Timing: db;dur=4, asn;desc="64500", country;desc="FR"', 'db;dur=4, asn;desc="#", country;desc="#"'),
        ('X-Context: {"city": "Le Mans","plan":2}', '{"city": "#","plan":2}'),
        ("X-Region: eu-west-1", None),
        ("X-Capacity: 80", None),
        ("geo.position: 48.85;2.35", None),
        ("Permissions-Policy: geolocation=()", None),
        ("Link: </shops?city=Lyon>", None),
        ("X-Backend: 10.0.3.21:8080", None),
        ("X-Edge: 192.0.2.7", None),
        ("Location: http://127.0.0.1:8080/", None),
        ("Server: Thing/10.2.3.4 (Other/1.2.3.4)", None),
        ("X-Version: 1.2.3.4", None),
        ("Link: </pkg@1.2.3/logo@2x.png>", None),
        ("Date: Sat, 17 Jan 2026 02:33:13 GMT", None),
        ("X-Id: cle1::abc1::2f 3172:394A94:1EA2C1 Face::add", None),
    ],
)
def test_public_masks_people_and_the_crawler(line, masked):
    record = public(site(line, hops=[[line]], ip="192.0.2.7"))
    wanted = masked.replace("#", MASK) if masked else line.partition(": ")[2]
    assert record["headers"][0][1] == record["hops"][0]["headers"][0][1] == wanted
    assert record["ip"] == "192.0.2.7"


def test_an_address_that_is_known_as_the_clients_is_masked_everywhere():
    record = site("X-Backend: 10.0.0.9", "X-Geo: city/10.0.0.9", hops=[["X-Forwarded-For: 10.0.0.9"]])
    assert "10.0.0.9" not in json.dumps(public(record | {"url": "https://a.test/?from=10.0.0.9"}))


def test_public_keeps_the_facts_of_a_connection():
    tls = {"cipher": "TLS_AES_256_GCM_SHA384", "names": ["shop.otter.test", "192.0.2.8"], "sha256": "6a" * 32}
    cookies = "Set-Cookie: cipher=TLS_AES_256_GCM_SHA384", "Set-Cookie: from=shop.otter.test"
    record = public(site(*cookies, tls=tls | {"subject": "jo@otter.test", "issuer": AWS}, cname=["shop.otter.test"]))
    assert record["tls"] == tls | {"subject": MASK, "issuer": f"AKIA{MASK}"}
    assert record["cname"] == ["shop.otter.test"]


def test_public_masks_targets_and_pages_but_keeps_what_names_the_record():
    html = """<meta content="t0ken-of-meta" name="csrf-token"><meta name="generator" content="Otter-2.1">
    <input type=hidden name=authenticity_token value=t0ken-of-form><script>a={"csrfToken":"t0ken-of-script"}</script>
    <a href="mailto:jo@otter.test">You are 203.0.113.9, with s3ss10n-value</a>"""
    meta = [["csrf-token", "t0ken-all-alone"], ["set-cookie", "a=t0ken-baked"], ["generator", "Otter-2.1"]]
    record = site(
        "Set-Cookie: sid=s3ss10n-value",
        "Set-Cookie: from=127.0.0.1:8443",
        domain="127.0.0.1",
        target=f"127.0.0.1:8443/in?k={AWS}&s=s3ss10n-value",
        title="Hello jo@otter.test at 203.0.113.9",
        http={"outcome": "ok", "chain": ["http://a.test/?s=s3ss10n-value"], "error": f"bad {AWS}"},
        page={"meta": meta, "scripts": [{"src": f"/a.js?k={AWS}"}], "links": ["mailto:jo@otter.test"], "html": html},
    )
    masked = public(record)
    for secret in ("t0ken", "s3ss10n", AWS, "jo@", "203.0.113.9"):
        assert secret not in json.dumps(masked)
    assert masked["target"] == f"127.0.0.1:8443/in?k=AKIA{MASK}&s={MASK}"
    assert json.dumps(masked).count("Otter-2.1") == 2
    assert public(masked) == masked


@pytest.mark.parametrize("piece", ["a", "a.", "a@", "1.", "a:", "%3A", "a at ", "SGVs"])
def test_the_longest_value_cannot_stall_a_public_export(piece):
    value = piece * (250_000 // len(piece))
    assert public(site(f"X-A: {value} ::1 jo@otter.test"))["headers"][0][1].endswith(f" {MASK} {MASK}")
