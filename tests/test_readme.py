"""The README's examples, as they are written, against the demo's sites."""

import re
import shlex

from tests.support.machine import ROOT
from trawl.demo import census, posts, spider, warm


def test_the_examples_run(trawl, web):
    (trawl.folder / "domains.csv").write_text("\n".join(census.populate(web)))
    hosts = {"example.com": spider.HOST, "shop.example.com": warm.HOST, "example.org": posts.HOST}
    for chapter in (spider, warm, posts):
        chapter.populate(web)
    local = {"census": web.census_flags} | {job: [*web.flags, "--delay", 0] for job in ("spider", "warm", "posts")}
    printed = {}
    for line in re.findall(r"^trawl (.+)", (ROOT / "README.md").read_text(), re.MULTILINE):
        words = shlex.split(re.sub(r"https://([\w.]+)/", lambda match: web.url(hosts[match[1]]), line))
        printed[" ".join(words[:2])] = trawl(*words, *local.get(words[0], ())).stdout
    assert {words.split()[0] for words in printed} >= local.keys()
    assert "x-keeper" in printed["analyze top"]
    assert "404" in printed["analyze site"]
    assert all((trawl.folder / name).stat().st_size for name in ("top.html", "top.parquet", "blog.jsonl"))


def test_every_link_in_the_docs_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                titles = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], (
                    page.name
                )
