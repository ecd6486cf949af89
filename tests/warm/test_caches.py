import pytest

from core.parse import caches


def headers(text):
    return [tuple(line.split(": ", 1)) for line in text.split("\n") if line]


EDGE_WORDS = {"hit": "HIT STALE UPDATING REVALIDATED", "miss": "MISS EXPIRED", "bypass": "BYPASS DYNAMIC"}
VERCEL_WORDS = {"hit": "HIT STALE PRERENDER", "miss": "MISS REVALIDATED"}
DIALECTS = {"CF-Cache-Status": EDGE_WORDS, "X-Cache-Status": EDGE_WORDS, "X-Vercel-Cache": VERCEL_WORDS}
READINGS = {
    **{f"{name}: {word}": cache for name, by in DIALECTS.items() for cache in by for word in by[cache].split()},
    "Cache-Status: Origin; hit, Edge; fwd=uri-miss": "miss",
    "Cache-Status: Origin; fwd=uri-miss\nCache-Status: Edge; hit; ttl=30": "hit",
    'Cache-Status: "Edge, the; hit"; fwd=stale; detail="a, b; hit"': "miss",
    "Cache-Status: Edge; fwd=bypass": "bypass",
    "Cache-Status: Edge; hit=?0": "unknown",
    "Cache-Status: hit": "unknown",
    "X-Cache: MISS, HIT": "hit",
    "X-Cache: HIT, MISS": "miss",
    "X-Cache: Hit from cloudfront": "hit",
    "X-Cache: RefreshHit from cloudfront": "hit",
    "X-Cache: Miss from cloudfront": "miss",
    "X-Cache: Error from cloudfront": "unknown",
    "X-Cache: TCP_HIT": "hit",
    "X-Cache: TCP_MEM_HIT": "hit",
    "X-Cache: TCP_MISS from hit.example (AkamaiGHost/1, hit) (-)": "miss",
    "X-Cache: hit-for-pass": "bypass",
    "X-Varnish: 32770 3": "hit",
    "X-Varnish: 32770": "miss",
    "X-Varnish: 5 3\nX-Varnish: 9": "miss",
    "X-Varnish: two words": "unknown",
    "X-LiteSpeed-Cache: hit,litemage": "hit",
    "X-LiteSpeed-Cache: miss": "miss",
    "Age: 12": "hit",
    "Age: 0": "unknown",
    "Age: -5": "unknown",
    "Age: ²": "unknown",
    "X-Cache: MISS\nAge: 12": "miss",
    "CF-Cache-Status: MISS\nX-Varnish: 5 3": "miss",
    "X-Cache-Status: MISS\nX-Varnish: 5 3": "hit",
    "X-Varnish: 5\nx-cache-status: hit": "hit",
    "X-Cache: ,": "unknown",
    "Server: nginx": "unknown",
}


@pytest.mark.parametrize("text", READINGS)
def test_an_answer_is_read_by_the_cache_nearest_the_client(text):
    assert caches.read(headers(text)).cache == READINGS[text]


CAUSES = {
    "Cache-Control: public, max-age=60": [],
    "Set-Cookie: a=1": ["Set-Cookie"],
    "Cache-Control: Private\nCache-Control: no-store, max-age=0": ["private", "no-store", "max-age=0"],
    "Cache-Control: max-age=0, s-maxage=600": [],
    'Cache-Control: max-age=600, s-maxage="0"': ["s-maxage=0"],
    'Cache-Control: private="Set-Cookie, no-store", max-age=05': [],
    "Cache-Control: no-store\nCDN-Cache-Control: max-age=600": [],
    'Cache-Control: no-cache\nSurrogate-Control: content="ESI/1.0"': ["no-cache"],
    "Vary: Accept-Encoding, *": ["Vary: *"],
    "Expires: Thu, 01 Jan 1970 00:00:01 GMT\nDate: Mon, 01 Jan 2024 00:00:00 GMT": ["Expires in the past"],
    "Expires: 0\nCache-Control: max-age=60": [],
    "Expires: soon\nDate: now": [],
}


@pytest.mark.parametrize("text", CAUSES)
def test_the_causes_of_staying_cold(text):
    assert caches.causes(200, headers(text)) == CAUSES[text]


def test_the_status_and_the_request_may_be_the_cause():
    assert caches.causes(500, []) == ["status 500"]
    assert caches.causes(200, [], ["authorization"]) == ["the request's Authorization"]


def test_vary_gives_only_names_that_are_safe_to_suggest_in_a_command():
    assert caches.varies_by([("Vary", "Cookie, a'; reboot"), ("vary", "accept,cookie,")]) == ["accept", "cookie"]
