"""A made-up blog whose sources can be broken one by one, and a stand-in for the Wayback Machine."""

import json
import re
import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import format_datetime
from urllib.parse import parse_qs, quote_plus, urlsplit

from trawl.demo.loopback import LOOPBACK, Response

HTML, XML = [("Content-Type", "text/html; charset=utf-8")], [("Content-Type", "text/xml")]
PROSE = " The sample waits for a quiet hour, and then it asks a harmless host for its orders." * 4


@dataclass
class Post:
    slug: str
    day: str
    lastmod: str | None = None
    words: str = field(default_factory=lambda: " ".join(secrets.token_hex(4) for _ in range(40)))
    extra: str = ""
    dated: bool = True

    @property
    def title(self):
        return f"All about {self.slug}"

    def page(self, name="Quiet Lab"):
        meta = f'<meta property="article:published_time" content="{self.day}T23:30:00-05:00">' if self.dated else ""
        return (
            f'<html><head><title>{self.title} - {name}</title>{meta}<meta name="author" content="Night Shift">'
            f'<meta name="description" content="On {self.slug}"><meta property="article:tag" content="Malware"></head>'
            f"<body><article><h1>{self.title}</h1><p>{self.words}.{PROSE}</p>{self.extra}</article></body></html>"
        )


class Blog:
    """Lives under /blog/ of a name of its own; or, for the API, which has no resolver, in a folder of 127.0.0.1."""

    def __init__(self, web, count=5, by_address=False):
        self.web, token = web, secrets.token_hex(4)
        self.host = LOOPBACK if by_address else f"b{token}.test"
        self.origin = web.url(self.host, "", secure=False)
        self.folder = f"/{token}/" if by_address else "/blog/"
        self.url = self.origin + self.folder
        self.posts = [Post(f"p{n}", f"202{n % 6}-03-0{n % 9 + 1}", f"2025-01-{n + 1:02}") for n in range(count)]
        self.robots = "Sitemap: /sitemap.xml"
        self.also_listed = ["/pricing/", "/blogroll/x"]
        self.feed_size, self.feed_pages, self.in_sitemap = 2, True, None
        self.special = {}  # by path: a status, a Response, or a function of the request
        web.add(self.host, self.respond)

    def link(self, post):
        return f"{self.url}{post.slug}/"

    def path(self, post):
        return f"{self.folder}{post.slug}/"

    @property
    def links(self):
        return {self.link(post) for post in self.posts}

    def fetched(self):
        """The posts asked for since the last call."""
        paths = [request.path for request in self.web.asked(self.host)]
        self.web.requests.clear()
        return sorted(match[1] for path in paths if (match := re.fullmatch(rf"{self.folder}(p\d+\w*)/", path)))

    def sitemap(self, posts):
        rows = [(self.link(post), post.lastmod) for post in posts] + [(self.origin + p, None) for p in self.also_listed]
        entries = (f"<url><loc>{url}</loc>{f'<lastmod>{day}</lastmod>' if day else ''}</url>" for url, day in rows)
        return Response(200, XML, f"<urlset>{''.join(entries)}</urlset>".encode())

    def feed(self, posts, more=""):
        items = "".join(
            f"<item><title>{post.title}</title><link>{self.link(post)}?utm_source=rss</link>"
            f"<pubDate>{format_datetime(datetime.fromisoformat(f'{post.day}T23:30-05:00').astimezone(UTC))}</pubDate>"
            f"<description>Summary of {post.slug}</description></item>"
            for post in posts
        )
        head = f"<title>Quiet Lab</title><link>{self.url}</link><description>Notes</description>"
        return Response(200, XML, f'<rss version="2.0"><channel>{head}{items}{more}</channel></rss>'.encode())

    def respond(self, request):
        path, _, query = request.path.partition("?")
        if (special := self.special.get(path)) is not None:
            return Response(special) if isinstance(special, int) else special(request) if callable(special) else special
        newest = self.posts[::-1]
        if path == "/robots.txt":
            return Response(200, [], self.robots.encode())
        if path == "/sitemap.xml":
            return self.sitemap(self.posts if self.in_sitemap is None else self.in_sitemap)
        if path == f"{self.folder}feed/":
            number = int(parse_qs(query).get("paged", [1])[0]) if self.feed_pages else 1
            chosen = newest[(number - 1) * self.feed_size :][: self.feed_size]
            return self.feed(chosen) if chosen or number == 1 else Response(404)
        if match := re.fullmatch(rf"{self.folder}(?:page/(\d+)/|tag/\w+/)?", path):
            number = int(match[1] or 1)
            links = [self.path(post) for post in newest[2 * number - 2 : 2 * number]] + ["/pricing/"]
            links += [f"{self.folder}page/{number + 1}/"] if 2 * number < len(newest) else []
            anchors = "".join(f'<a href="{link}">More</a>' for link in links)
            feed = f'<link rel="alternate" type="application/rss+xml" href="{self.folder}feed/">'
            return Response(200, HTML, f"<title>Quiet Lab</title>{feed}<body>{anchors}".encode())
        post = next((post for post in self.posts if self.path(post) == path), None)
        return Response(200, HTML, post.page().encode()) if post else Response(404)


class Archive:
    """The CDX server as its README describes it, and `/web/TIMESTAMPid_/URL`."""

    FIELDS = ("urlkey", "timestamp", "original", "mimetype", "statuscode", "digest", "length")

    def __init__(self, web, host="archive.test", most=2):
        self.url, self.most, self.down, self.copies = web.url(host, "", secure=False), most, False, {}
        web.add(host, self.respond)

    def keep(self, timestamp, url, response):
        self.copies[timestamp, url] = response

    def respond(self, request):
        if self.down:
            return Response(503)
        if match := re.fullmatch(r"/web/(\d{14})id_/(.*)", request.path):
            return self.copies.get(match.groups(), Response(404))
        parts = urlsplit(request.path)
        return self.search(parse_qs(parts.query)) if parts.path == "/cdx/search/cdx" else Response(404)

    def search(self, asked):
        def key(url):
            return re.sub(r"^(\w+://)?(www\.)?", "", url).partition("?utm")[0].lower()

        rows = []
        for (timestamp, url), copy in self.copies.items():
            mimetype = dict(copy.headers).get("Content-Type", "unk").partition(";")[0]
            values = key(url), timestamp, url, mimetype, str(copy.status), str(hash(copy.body)), "1"
            rows.append(dict(zip(self.FIELDS, values, strict=True)))
        wanted, is_prefix = key(asked["url"][0]), asked.get("matchType") == ["prefix"]
        rows = [row for row in rows if row["urlkey"] == wanted or (is_prefix and row["urlkey"].startswith(wanted))]
        rows.sort(key=lambda row: (row["urlkey"], row["timestamp"]))
        for name, _, pattern in (each.partition(":") for each in asked.get("filter", [])):
            rows = [row for row in rows if re.fullmatch(pattern, row[name])]
        for name in asked.get("collapse", []):
            rows = [row for place, row in enumerate(rows) if not place or row[name] != rows[place - 1][name]]
        rows = [row for row in rows if f"{row['urlkey']} {row['timestamp']}!" > asked.get("resumeKey", [""])[0]]
        limit = min(int(asked.get("limit", [self.most])[0]), self.most)
        page = rows[limit:] if limit < 0 else rows[:limit]
        names = asked["fl"][0].split(",") if "fl" in asked else self.FIELDS
        table = [names, *([row[name] for name in names] for row in page)] if page else []
        if asked.get("showResumeKey") == ["true"] and len(page) < len(rows):
            table += [[], [quote_plus(f"{page[-1]['urlkey']} {page[-1]['timestamp']}!")]]
        return Response(200, [("Content-Type", "application/json")], json.dumps(table).encode())
