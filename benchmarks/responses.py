"""Made-up census results that vary as real ones do: unique ids, dates, cookies and policies, and a long tail."""

import base64
import random
import re
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from email.utils import formatdate
from typing import Any

NOW = 1_790_000_000
# Each is on one site in a thousand, among the ids, where only a scan of every value can find it.
PLANTED = {7: "AKIA" + "QX7TBENCHMARK234", 11: "10.20.30.40"}
_WORDS = "amber badger copper dune ember fjord grove heron iris juniper kelp lantern moss nectar otter plum"
_JARGON = "cache backend node region build route version edge origin pool trace request shard env host ttl"
_JOKES = ["We are hiring: https://{0}/jobs", "made with love and {1} in the rain", "🦊 {1}", "'; DROP TABLE {1};--"]
_ROLLED = {
    name: re.compile(pattern).sub
    for pattern, names in {
        r"\d+": "age content-length server-timing x-served-by x-backend",
        r"[0-9a-f]{4,}": "etag x-request-id via cf-ray",
        r"^[\w-]+": "x-amz-cf-id",
        r"(?<=nonce-)[^']+|(?<=\?s=)[^\"]+": "content-security-policy report-to",
        r"(?<=\d=)[\w-]+": "set-cookie",
    }.items()
    for name in names.split()
}


def results(count: int) -> Iterator[dict[str, Any]]:
    maker = Maker()
    return map(maker.result, range(count))


def rolled(result: dict[str, Any], draw: random.Random) -> dict[str, Any]:
    """The same site on another night: its ids, dates, counters, nonces, cache states and edge nodes differ."""

    def other(found: re.Match[str]) -> str:
        text = found[0]
        return "".join(draw.choices("0123456789" if text.isdigit() else "0123456789abcdef", k=len(text)))

    def roll(name: str, value: str) -> str:
        if name in ("date", "expires", "last-modified"):
            return formatdate(NOW + draw.randrange(10**7), usegmt=True)
        if name in ("x-cache", "cf-cache-status") and "cloudfront" not in value:
            return draw.choice(["HIT", "MISS"])
        return _ROLLED[name](other, value) if name in _ROLLED else value

    def head(each: dict[str, Any]) -> dict[str, Any]:
        return each | {"headers": [[name, roll(name.lower(), value)] for name, value in each["headers"]]}

    return head(result) | ({"hops": list(map(head, result["hops"]))} if "hops" in result else {})


class Maker(random.Random):
    def __init__(self) -> None:
        super().__init__(1)
        self.words, self.jargon = _WORDS.split(), _JARGON.split()

    def hex(self, size: int) -> str:
        return self.randbytes(size // 2).hex()

    def token(self, size: int) -> str:
        return base64.urlsafe_b64encode(self.randbytes(size)).decode()

    def date(self, spread: int) -> str:
        return formatdate(NOW + int(self.random() * spread), usegmt=True)

    def tail(self, steepness: float = 0.7) -> int:
        """Mostly small, and sometimes very large."""
        return int(self.paretovariate(steepness)) % 1_000_000

    def result(self, position: int, domain: str = "") -> dict[str, Any]:
        domain = domain or f"{self.choice(self.words)}-{self.choice(self.words)}{position}.test"
        headers = self.headers(domain)
        if planted := PLANTED.get(position % 1000):
            headers.append(["X-Request-Id", f"{self.hex(16)} {planted}"])
        result = {
            "_id": position,
            "domain": domain,
            "rank": position + 1,
            "outcome": "ok",
            "url": f"https://{domain}/",
            "status": self.choice([200] * 12 + [403, 404, 503]),
            "reason": "OK",
            "headers": headers,
            "names": list(dict.fromkeys(name.lower() for name, _ in headers)),
            "ip": f"198.51.100.{position % 250}",
            "tls": {"verified": self.random() < 0.95},
            "attempts": 1,
            "elapsed_ms": self.randrange(2000),
            "fetched_at": datetime.now(UTC),
        }
        if self.random() < 0.3:
            moved = [*headers[:4], ["Location", f"https://www.{domain}/"], ["Content-Length", "162"]]
            result["hops"] = [{"url": result["url"], "status": 301, "reason": "Moved Permanently", "headers": moved}]
            result["url"] = f"https://www.{domain}/"
        return result

    def headers(self, domain: str) -> list[list[str]]:
        chance = self.random
        server = self.choice(["nginx", "Apache", "cloudflare", f"nginx/1.{self.tail()}.0", f"Apache/2.4.{self.tail()}"])
        headers = [
            ["Date", self.date(40_000)],
            ["Content-Type", self.choice(["text/html", "text/html; charset=UTF-8", "text/html; charset=utf-8"])],
            ["Connection", "close"],
            ["Server", server],
        ]
        for share, name, value in (
            (0.6, "Cache-Control", lambda: f"public, max-age={60 * self.tail()}"),
            (0.55, "Vary", lambda: self.choice(["Accept-Encoding", "Cookie,Accept-Encoding"])),
            (0.55, "Content-Length", lambda: str(self.randrange(300_000))),
            (0.45, "Transfer-Encoding", lambda: "chunked"),
            (0.5, "Strict-Transport-Security", lambda: f"max-age={86400 * self.tail()}; includeSubDomains"),
            (0.45, "X-Frame-Options", lambda: self.choice(["SAMEORIGIN", "DENY", "ALLOWALL"])),
            (0.45, "X-Content-Type-Options", lambda: "nosniff"),
            (0.3, "X-XSS-Protection", lambda: "1; mode=block"),
            (0.2, "Referrer-Policy", lambda: "strict-origin-when-cross-origin"),
            (0.08, "Permissions-Policy", lambda: "camera=(), geolocation=(), microphone=()"),
            (0.24, "Content-Security-Policy", lambda: self.policy(domain)),
            (0.4, "Expires", lambda: self.date(10**7)),
            (0.3, "Last-Modified", lambda: self.date(-(10**8))),
            (0.25, "ETag", lambda: f'W/"{self.hex(4)}-{self.hex(14)}"'),
            (0.25, "Accept-Ranges", lambda: "bytes"),
            (0.2, "Age", lambda: str(self.randrange(90_000))),
            (0.22, "X-Cache", lambda: self.choice(["HIT", "MISS", "MISS, HIT", "Hit from cloudfront"])),
            (0.13, "Link", lambda: f'<https://{domain}/wp-json/>; rel="https://api.w.org/"'),
            (0.02, "X-Pingback", lambda: f"https://{domain}/xmlrpc.php"),
            (0.1, "X-Powered-By", lambda: self.choice(["Express", "ASP.NET", f"PHP/8.{self.tail()}"])),
            (0.15, "X-Request-Id", lambda: str(uuid.UUID(int=self.getrandbits(128)))),
            (0.06, "X-Amz-Cf-Id", lambda: self.token(40)),
            (0.06, "Via", lambda: f"1.1 {self.hex(32)}.cloudfront.net (CloudFront)"),
            (0.08, "X-Served-By", lambda: f"cache-ams{self.randrange(10**5)}-AMS"),
            (0.05, "Server-Timing", lambda: f"edge; dur={self.randrange(900)}, origin; dur={self.randrange(900)}"),
            (0.01, "X-Backend", lambda: f"10.{self.randrange(256)}.{self.randrange(256)}.{self.randrange(256)}:8080"),
        ):
            if chance() < share:
                headers.append([name, value()])
        if server == "cloudflare":
            endpoint = f"https://reports.cdn.test/v4?s={self.token(90)}"
            headers += [["CF-RAY", f"{self.hex(16)}-AMS"], ["CF-Cache-Status", self.choice(["HIT", "DYNAMIC"])]]
            headers.append(["Report-To", f'{{"endpoints":[{{"url":"{endpoint}"}}],"group":"nel","max_age":604800}}'])
        while chance() < 0.42:
            flags = self.choice(["", "; Secure", "; Secure; HttpOnly; SameSite=Lax", f"; expires={self.date(10**7)}"])
            headers.append(["Set-Cookie", f"s{self.tail()}={self.token(30)}; path=/; domain=.{domain}{flags}"])
        while chance() < 0.45:
            headers.append(self.rare(domain))
        if chance() < 0.3:
            headers = [[name.lower(), value] for name, value in headers]
        return headers

    def policy(self, domain: str) -> str:
        if self.random() < 0.35:
            return self.choice(["upgrade-insecure-requests", "frame-ancestors 'self'"])
        hosts = " ".join(f"https://*.{self.choice(self.words)}{self.tail()}.test" for _ in range(self.randrange(30)))
        return f"default-src 'self' {domain}; script-src 'self' 'nonce-{self.token(15)}' {hosts}; object-src 'none'"

    def rare(self, domain: str) -> list[str]:
        number = self.tail(0.3)
        name = f"X-V{number // 16}-{self.jargon[number % 16]}"
        if self.random() < 0.005:
            word = self.choice(self.words)
            return [f"X-{word}-{self.choice(self.words)}", self.choice(_JOKES).format(domain, word)]
        return [name, [self.hex(24), f"web{self.tail()}", "true", f"{self.tail()}ms"][number % 4]]
