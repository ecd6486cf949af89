"""What is a change in a header, and what is noise."""

import base64
import random
import uuid

import pytest

from trawl.analysis import noise

NOISE = """
Keep-Alive: timeout=5, max=97 => timeout=5, max=100
Age: 12 =>
Content-Length: 512 =>
X-Cache: HIT => MISS, HIT
X-Shop-Cache-Status: HIT =>
X-Request-Id: abc => def
X-Amz-Cf-Pop: IAD55-P7 => AMS1-C1
X-Cdn-Pop: bhs => syd
X-Served-By: cache-wdc5521-WDC => cache-hel1410027-HEL, cache-iad-kjyo7100119-IAD
Via: 1.1 df2f03f1e32bc36c.cloudfront.net (CloudFront) => 1.1 0a2b03f1e32bc777.cloudfront.net (CloudFront)
Cache-Control: public, max-age=4775 => max-age=3600,public
Vary: Cookie, Accept-Encoding => accept-encoding,cookie
Content-Type: text/html; charset=UTF-8 => text/html;charset=utf-8
Server: ECS (dcb/7F83) => ECS (ams/49B1)
Server: web1042.dc1.example.test => web7.dc2.example.test
Link: </app-c176c522.css>; rel=preload => </app-30175086.css>; rel=preload
Link: </a.js?ver=17>; rel=preload => </a.js?ver=18>; rel=preload
Location: /login?state=k2j3&at=1790000000 => /login?state=zz&at=1790000555
X-Otter: 29.bur _atomic_bur MISS => 3.ams _atomic_ams HIT
X-Otter: fresh => stale
X-Otter: 50-464-694 2CNN RT(1768 25) => 7-1-33 NNYN RT(1769 0)
X-Otter: Took 202ms in all => Took 5ms in all
X-Otter: Made on Sat, 17 Jan 2026 02:35:51 GMT => Made on Monday, 02-Feb-2026 11:00:00 GMT
X-Otter: 4f9a0c => facade
X-Otter: key ******** => key hunter
"""
CHANGES = """
Server: Apache => Caddy
Server: AmazonS3 => Apache2
Server: nginx/1.24.0 => nginx/1.26.1
Server: Microsoft-HTTPAPI/2.0 => Microsoft-HTTPAPI/3.0
X-Generator: Drupal 10 => Drupal 11
X-App-Version: 1.209.1 => 1.210.0
X-Request-Id: abc =>
Cache-Control: no-store => public, max-age=3600
Cache-Control: max-age=60 => max-age=31536000
CDN-Cache-Control: max-age=0 => max-age=600
Access-Control-Max-Age: 1728000 => 8640000
X-XSS-Protection: 1 => 0
X-Robots-Tag: all => noindex
X-RateLimit-Limit: 1000 => 10
Alt-Svc: h3=":443"; ma=86400 => clear
Link: </a.css>; rel=preload => </b.css>; rel=preload
Location: https://shop1.test/ => https://shop2.test/
Location: /v1/ => /v2/
X-Otter: production => staging
X-Otter: on => off
X-Otter: mode=normal; n=12 => mode=maintenance; n=13
X-Otter: We hire 3 otters => We fire 3 otters
X-Otter: 🦊 => 🦦
X-Otter: lib/1.2.3 => lib/1.2.4
"""


def cases(text, is_same):
    for line in text.strip().splitlines():
        name, _, values = line.partition(": ")
        old, new = ([each.strip()] if each else [] for each in values.split(" =>"))
        yield name.lower(), old, new, is_same


@pytest.mark.parametrize(("name", "old", "new", "is_same"), [*cases(NOISE, True), *cases(CHANGES, False)])
def test_a_header_is_the_same_or_not(name, old, new, is_same):
    assert noise.is_same(name, old, new) == noise.is_same(name, new, old) == is_same


def test_random_ids_are_noise_under_any_name():
    draw = random.Random(1)
    makers = [
        lambda: draw.randbytes(4).hex(),
        lambda: draw.randbytes(16).hex().upper(),
        lambda: str(uuid.UUID(int=draw.getrandbits(128))),
        lambda: base64.b64encode(draw.randbytes(16)).decode(),
        lambda: base64.urlsafe_b64encode(draw.randbytes(18)).decode(),
        lambda: str(draw.randrange(10**6)),
    ]
    for make in makers * 300:
        for form in ("{}", "lane={}; tier=gold"):
            old, new = form.format(make()), form.format(make())
            assert noise.is_same("x-otter", [old], [new]), (old, new)
