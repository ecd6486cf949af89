import json
from functools import partial

import pytest

from trawl.analysis.posts.records import records
from trawl.core.store import runs


@pytest.fixture
def backfill_of(trawl, web, run, tmp_path):
    """Gives a function that runs `trawl posts` on a blog. Its result has the output `file`, and `records` by URL."""

    def backfill(blog, *flags, url=None, code=0):
        output = tmp_path / "posts.json"
        done = trawl("posts", url or blog.url, "--name", run, "--delay", 0, "-o", output, *web.flags, *flags, code=code)
        done.file = json.loads(output.read_text()) if output.exists() else None
        done.urls = {item["url"].partition("?")[0] for item in done.file or ()}
        done.records = {
            each["url"].partition("?")[0]: each for each in records(trawl.store, runs.named(trawl.store, run))
        }
        done.whole = {url for url, each in done.records.items() if each["is_full_text"] and not each["listing"]}
        return done

    return lambda blog: partial(backfill, blog)
