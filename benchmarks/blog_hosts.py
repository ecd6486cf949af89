"""Small blogs served by nginx, each on a loopback address of its own."""

import ipaddress
import random
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

_WORDS = [
    "the",
    "loader",
    "waits",
    "for",
    "a",
    "quiet",
    "hour",
    "and",
    "then",
    "asks",
    "its",
    "host",
    "about",
    "orders",
]


@dataclass(frozen=True)
class Blogs:
    urls: list[str]
    log: Path

    def requests(self) -> Counter[str]:
        """How many requests each host has had since the last call."""
        asked = Counter(line.split()[0] for line in self.log.read_text().splitlines())
        self.log.write_text("")
        return asked


def files_of(origin: str) -> dict[str, str]:
    """A front page, robots.txt, a sitemap, an Atom feed, and two posts of 600 words."""
    chance = random.Random(origin)
    feed = '<link rel="alternate" type="application/atom+xml" href="/atom.xml">'
    files = {"robots.txt": f"Sitemap: {origin}/sitemap.xml\n"}
    links = entries = listed = ""
    for number in (1, 2):
        url, title, day = f"{origin}/post-{number}/", f"Notes on sample {number}", f"2025-01-0{number}T10:00:00Z"
        text = "".join(f"<p>{' '.join(chance.choices(_WORDS, k=60))}.</p>" for _ in range(10))
        head = f'<title>{title} - Lab</title><meta property="article:published_time" content="{day}">{feed}'
        files[f"post-{number}/index.html"] = f"<html><head>{head}</head><body><article><h1>{title}</h1>{text}</article>"
        links += f'<a href="{url}">{title}</a>'
        dates = f"<published>{day}</published><updated>{day}</updated>"
        entries += f'<entry><title>{title}</title><link href="{url}"/><id>{url}</id>{dates}</entry>'
        listed += f"<url><loc>{url}</loc><lastmod>{day}</lastmod></url>"
    return files | {
        "index.html": f"<html><head><title>Lab</title>{feed}</head><body>{links}",
        "atom.xml": f'<feed xmlns="http://www.w3.org/2005/Atom"><title>Lab</title>{entries}</feed>',
        "sitemap.xml": f"<urlset>{listed}</urlset>",
    }


@contextmanager
def serving(count: int, folder: Path) -> Iterator[Blogs]:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    hosts = [str(ipaddress.ip_address("127.16.0.1") + number) for number in range(count)]
    for host in hosts:
        for name, text in files_of(f"http://{host}:{port}").items():
            (folder / "blogs" / host / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / "blogs" / host / name).write_text(text)
    template = Path(__file__).with_suffix(".conf").read_text().replace("ROOT", str(folder / "blogs"))
    (folder / "nginx.conf").write_text(template.replace("LISTEN", "".join(f"listen {h}:{port};\n" for h in hosts)))
    with subprocess.Popen(["nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf"]) as nginx:
        try:
            while not (folder / "nginx.pid").exists():
                if nginx.poll() is not None:
                    sys.exit("nginx did not start")
                time.sleep(0.1)
            yield Blogs([f"http://{host}:{port}/" for host in hosts], folder / "access.log")
        finally:
            nginx.terminate()
