"""`spider --render` beside a bare Playwright loop on a made-up single-page app, each on one core.

.venv/bin/python -m benchmarks.render
"""

import json
import statistics
import sys
from pathlib import Path

import click

from benchmarks import fleet, static_site
from benchmarks.fleet import TRAWL, timed
from trawl.core.browser import chromium
from trawl.core.browser.proxy import hash_of_key

SHELL = """<!doctype html><title>App</title><link rel="stylesheet" href="/app.css"><div id="root"></div>
<script type="module" src="/main.js"></script>"""
MAIN = """
const number = parseInt(location.pathname.slice(1));
const [{ view }, page] = await Promise.all([import("/view.js"), fetch(`/${number}.json`).then((r) => r.json())]);
root.innerHTML = view(page);
document.title = page.title;
"""
VIEW = """export const view = ({ title, text, links }) =>
  `<h1>${title}</h1>${`<p>${text}</p>`.repeat(10)}${links.map((n) => `<a href="/${n}.html">Page ${n}</a>`).join(" ")}`;
"""
LIBRARY = "".join(f"export function f{n}(a, b) {{ return [a, b, {n}].map(String).join('-'); }}\n" for n in range(3000))


def build(root: Path, size: int) -> None:
    """Each page is the same shell, a bundle of 200 kB, a lazy chunk, and JSON of its own."""
    root.mkdir()
    for name, text in {"main.js": LIBRARY + MAIN, "view.js": VIEW, "app.css": "p { max-width: 40em }"}.items():
        (root / name).write_text(text)
    for number in range(size):
        links = [0, *range(10 * number + 1, min(size, 10 * number + 11))]
        page = {"title": f"Page {number}", "text": "Some words of a paragraph. " * 20, "links": links}
        (root / f"{number}.json").write_text(json.dumps(page))
        (root / f"{number}.html").write_text(SHELL)


@click.command(help=__doc__)
@click.option("--pages", default=200)
@click.option("--times", default=3, help="Runs of each, in turn. Times are of whole commands.")
def main(pages: int, times: int) -> None:
    with fleet.scratch_home() as folder:
        build(folder / "app", pages)
        with static_site.serving(folder / "app", folder) as site:
            start = f"{site.url}/0.html"
            timed(*TRAWL, "up", "--workers", 0, "--site-workers", 0, "--render-workers", 1, "--no-web")
            spider = [*TRAWL, "spider", start, "--render", "--delay", 0, "--ca-file", site.ca_file, "--fresh"]
            loop = [sys.executable, Path(__file__).with_name("peers") / "render_playwright.py"]
            loop += [chromium.find(None).path, hash_of_key((folder / "site.pem").read_bytes()), start]
            ours, theirs = [], []
            for _ in range(times):
                ours.append(pages / timed(*spider, "--name", "app")[0])
                titles = {json.loads(line)["title"] for line in timed(*TRAWL, "export", "app")[1].splitlines()}
                seconds, read = timed(*loop)
                theirs.append(pages / seconds)
                if titles != {f"Page {number}" for number in range(pages)} or int(read) != pages:
                    sys.exit("a crawl missed pages")
    for name, rates in (("Trawl", ours), ("bare loop", theirs)):
        print(f"{name}: {statistics.median(rates):.1f} pages a second ({min(rates):.1f} to {max(rates):.1f})")
    print(f"Trawl does {statistics.median(ours) / statistics.median(theirs):.2f} of the loop's rate")


if __name__ == "__main__":
    main()
