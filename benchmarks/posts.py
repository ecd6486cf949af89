"""Measures `trawl posts` on loopback.

python -m benchmarks.posts sitemaps [--urls N] [--per-file N]   list a large blog, and refuse a gzip bomb
python -m benchmarks.posts articles GOLD.jsonl                  extraction against labels, beside trafilatura alone

Each line of GOLD.jsonl has `file` (a page beside it, gzipped), `url`, `title`, `date`, `author`, `must_contain` and
`must_not_contain`. docs/benchmarks/posts.md says where such labels are published.
"""

import argparse
import gzip
import json
import re
import subprocess
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psutil

from benchmarks.fleet import TRAWL, programs, scratch_home, timed
from trawl.demo.loopback import Response, Web

HOST = "blog.test"
Record = dict[str, Any]


def serve(web: Web, files: dict[str, bytes]) -> None:
    html = [("Content-Type", "text/html")]
    web.add(HOST, lambda request: Response(200, html, files[request.path]) if request.path in files else Response(404))


def posts_command(web: Web, home: Path, *flags: str) -> list[str]:
    url = web.url(HOST, secure=False)
    return [*TRAWL, "posts", url, "--delay", "0", "--fresh", "-o", str(home / "posts.json"), *web.flags, *flags]


def watched(command: list[str]) -> tuple[float, Counter[str], str]:
    """A command's time, the peak resident MB of it and of each part of the fleet, and its messages."""
    fleet, peaks = programs(), Counter[str]()
    began = time.monotonic()
    process = psutil.Popen(command, stderr=subprocess.PIPE, text=True)
    while process.poll() is None:
        with suppress(psutil.Error):
            sizes = {"command": process.memory_info().rss}
            for name, program in fleet.items():
                if name.startswith(("posts", "mongo")):
                    sizes[name] = max(each.memory_info().rss for each in (program, *program.children()))
            peaks |= {name: round(size / 1e6) for name, size in sizes.items()}
        time.sleep(0.05)
    return time.monotonic() - began, peaks, process.stderr.read()


def sitemaps(count: int, per_file: int) -> None:
    with scratch_home() as home, Web(home) as web:
        origin = web.url(HOST, "", secure=False)
        files = {}
        for first in range(0, count, per_file):
            rows = (
                f"<url><loc>{origin}/{2000 + n % 25}/what-we-learnt-from-sample-{n}/</loc>"
                f"<lastmod>{2000 + n % 25}-{n % 12 + 1:02}-{n % 28 + 1:02}T10:00:00+00:00</lastmod></url>"
                for n in range(first, min(count, first + per_file))
            )
            files[f"/posts-{first}.xml.gz"] = gzip.compress(f"<urlset>{''.join(rows)}</urlset>".encode(), 1)
        index = "".join(f"<sitemap><loc>{origin}{path}</loc></sitemap>" for path in files)
        files |= {
            "/sitemap.xml": f"<sitemapindex>{index}</sitemapindex>".encode(),
            "/robots.txt": b"Sitemap: /sitemap.xml",
        }
        serve(web, files)
        timed(*TRAWL, "up", "--workers", 1, "--site-workers", 1, "--no-web")

        seconds, peaks, _ = watched(posts_command(web, home, "--list-only"))
        listed = len(json.loads((home / "posts.json").read_bytes()))
        print(f"{listed:,} URLs in files of {per_file:,}: {seconds:.1f} s; peak MB {dict(peaks)}")

        files["/sitemap.xml"] = gzip.compress(b"<urlset>") + gzip.compress(b" " * 2**26) * 160
        seconds, peaks, messages = watched(posts_command(web, home, "--list-only"))
        verdict = "refused" if "gzip bomb" in messages else "NOT REFUSED"
        print(f"a bomb of 10 GiB: {verdict}, in a command of {seconds:.1f} s; peak MB {dict(peaks)}")


def articles(gold_file: Path) -> None:
    import trafilatura

    gold = [json.loads(line) for line in gold_file.read_text().splitlines()]
    # The original path stays, since it often holds the date.
    steps = ([step[:100] for step in re.findall(r"[\w-]+", urlsplit(each["url"]).path, re.ASCII)] for each in gold)
    paths = ["/".join([f"/p{number}", *each, ""]) for number, each in enumerate(steps)]
    pages = [gzip.decompress((gold_file.parent / each["file"]).read_bytes()) for each in gold]
    with scratch_home() as home, Web(home) as web:
        links = [web.url(HOST, path, secure=False) for path in paths]
        serve(web, dict(zip(paths, pages, strict=True)) | {"/sitemap.xml": "\n".join(links).encode()})
        timed(*posts_command(web, home, "--name", "articles"))
        exported = {
            post["url"]: post for post in map(json.loads, timed(*TRAWL, "export", "articles")[1].split("\n")[:-1])
        }
    alone = []
    for link, page in zip(links, pages, strict=True):
        found = trafilatura.extract(page, url=link, output_format="json", with_metadata=True, include_comments=False)
        post = json.loads(found or "{}")
        alone.append(post | {"pubdate": post.get("date")})
    for name, posts in (("trawl", [exported.get(link, {}) for link in links]), ("trafilatura", alone)):
        pairs = list(zip(gold, posts, strict=True))
        print(f"{name:12} all {score(pairs)}\n{'':12} every third {score(pairs[2::3])}")


def score(pairs: list[tuple[Record, Record]]) -> dict[str, float]:
    def words(text: str | list[str] | None) -> list[str]:
        return re.findall(r"\w+", (" ".join(text) if isinstance(text, list) else text or "").casefold())

    def present(kind: str) -> list[bool]:
        texts = ((label[kind], " ".join((post.get("text") or "").split())) for label, post in pairs)
        return [" ".join(snippet.split()) in text for snippets, text in texts for snippet in snippets]

    signed = [(label, post) for label, post in pairs if label["author"]]
    hits = {
        "title": [words(label["title"]) == words(post.get("title")) for label, post in pairs],
        "date": [label["date"] == (post.get("pubdate") or "")[:10] for label, post in pairs],
        "author": [set(words(label["author"])) == set(words(post.get("author"))) for label, post in signed],
    }
    wanted, stray = present("must_contain"), sum(present("must_not_contain"))
    text = 2 * sum(wanted) / (sum(wanted) + stray + len(wanted))
    return {name: round(sum(each) / len(each), 3) for name, each in hits.items()} | {"text": round(text, 3)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = parser.add_subparsers(dest="part", required=True)
    listing = parts.add_parser("sitemaps")
    listing.add_argument("--urls", type=int, default=500_000)
    listing.add_argument("--per-file", type=int, default=50_000)
    parts.add_parser("articles").add_argument("gold", type=Path)
    asked = parser.parse_args()
    articles(asked.gold) if asked.part == "articles" else sitemaps(asked.urls, asked.per_file)
