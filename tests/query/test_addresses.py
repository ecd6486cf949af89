"""A domain or a pasted URL, as a bare word, brings its own site first."""

import pytest

from tests.analyses.seeding import census, site
from trawl.analysis.base import Query
from trawl.operations import find


@pytest.fixture(scope="module")
def mentions(own_store):
    others = [site("Link: <https://otter.test/>") for _ in range(4)]
    own = [site(domain=name, url=f"https://{name}/") for name in ("nototter.test", "otter.test", "xn--bcher-kva.test")]
    return Query(own_store, census(own_store, [*others, *own, site("Via: otter.test")]))


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("otter.test", [5, 0, 1, 2, 3, 4, 7]),
        ("otter.test -rank:6", [0, 1, 2, 3, 4, 7]),
        ("https://otter.test/", [5, 0, 1, 2, 3]),
        ("HTTPS://www.Otter.test/a/b?ids=1,2#top", [5]),
        ("https://otter.test/a,https://nototter.test/b", [5, 4]),
        ("bücher.test", [6]),
        ("-otter.test", [6]),
    ],
)
def test_the_named_site_comes_first_and_once_on_any_page(mentions, text, keys):
    matches = find.select(mentions, text)
    assert (list(matches.keys()), matches.count) == (keys, len(keys))
    for size in (1, 3):
        after = None
        for start in range(0, len(keys), size):
            page = find.page(matches, size, after=after)
            assert page.keys == keys[start : start + size] == find.page(matches, size, skip=start).keys
            after = page.next
        assert after is None
