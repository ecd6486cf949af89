"""The README's examples, as they are written, against the demo's sites."""

import re
import shlex
import subprocess
import sys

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
    [program] = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    shown = subprocess.check_output([sys.executable, "-c", program], cwd=trawl.folder, env=trawl.env, text=True)
    assert "kindly-forum.test" in shown.split()
