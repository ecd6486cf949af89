"""The sites that a release's stored runs were made on. Their URLs are the same every time."""

import random
import threading

from tests.posts.blog import Post
from tests.sites.support import html, tree
from trawl.demo.loopback import Response

PORT, SIZE = 18013, 12
SERIES = "nightly"
RUNS = [f"{kind}-{half}" for kind in ("census", "spider", "warm", "posts") for half in ("whole", "half")]
POSTS = {f"/blog/p{n}/": Post(f"p{n}", f"2024-03-{n + 1:02}", words=f"Report number {n} " * 20) for n in range(SIZE)}


class StoredWeb:
    """While `held` is clear, the later half of each `-half` run gets no answer."""

    def __init__(self, web, folder):
        self.web, self.folder, self.held = web, folder, threading.Event()
        self.extra_headers = []
        address = f"127.77.{random.SystemRandom().randrange(256)}.{random.SystemRandom().randrange(1, 255)}"
        web.listen(address, PORT, secure=False)
        for run in RUNS:
            for host in self.hosts(run):
                web.add(host, self._answer)
                web.addresses[host] = [address]

    def hosts(self, run):
        return [f"{n}.{run}.test" for n in range(SIZE)] if run.startswith("census") else [f"{run}.test"]

    def command(self, run):
        kind, origin = run.partition("-")[0], f"http://{run}.test:{PORT}"
        (self.folder / f"{run}.txt").write_text("\n".join(self.hosts(run)))
        words = {
            "census": [f"{run}.txt", "--http-port", PORT, "--https-port", PORT + 1, "--batch-size", 4],
            "spider": [f"{origin}/", "--max", 0, "--delay", 0],
            "warm": ["--seed", f"{origin}/", "--max", 0, "--delay", 0],
            "posts": [f"{origin}/blog/", "--delay", 0],
        }
        return [kind, *words[kind], "--name", run, "--timeout", 300, "--resolver", self.web.resolver, "--allow-private"]

    def scheduled(self):
        words = self.command("census-whole")
        at = words.index("--name")
        return words[:at] + words[at + 2 :]

    def _answer(self, request):
        number = "".join(filter(str.isdigit, request.host + request.path.partition("?")[0]))
        if "-half" in request.host and int(number or 0) >= SIZE // 2:
            self.held.wait()
        if "census" in request.host:
            headers = [("X-Site", request.host), ("X-Hacker", "If you can read this, apply for a job")]
            return Response(200, headers + self.extra_headers)
        if "posts" not in request.host:
            return tree(SIZE).get(request.path, Response(404))
        if request.path == "/sitemap.xml":
            listed = "".join(f"<url><loc>{request.origin}{path}</loc></url>" for path in POSTS)
            return Response(200, [], f"<urlset>{listed}</urlset>".encode())
        if request.path in POSTS:
            return Response(200, [("Content-Type", "text/html")], POSTS[request.path].page().encode())
        return html(title="Quiet Lab") if request.path == "/blog/" else Response(404)
