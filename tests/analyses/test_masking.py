import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.masking import MASK, mask, mask_name, public
from tests.analyses.seeding import AWS, GITHUB, JWT, site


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
