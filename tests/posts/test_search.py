"""`trawl search`, and `q` in the API."""

import json
import random
from datetime import UTC, datetime

import pytest

from tests.posts.test_api import Api
from tests.support.app import serve
from trawl.analysis.query.parser import QueryError
from trawl.core.blogs import ids
from trawl.core.store import schema
from trawl.core.store.posts import feeds, posts, search_index
from trawl.operations import search

LAB, NEWS = "https://lab.test/", "https://news.test/"


def write(store, blog, link, title, text, year=None, **more):
    feed = (feeds.at(store, blog) or feeds.create(store, blog, blog))["_id"]
    key = ids.post_key(feed, link)
    values = {"title": title, "text": text, "html": f'<p class="markup">{text}</p>', "shown": True}
    values |= {"is_full_text": bool(text), "pubdate": year and datetime(year, 1, 1, tzinfo=UTC)}
    return posts.change(store, key, lambda old: (old or posts.blank(feed, key, link)) | values | more)


@pytest.fixture
def filled(store):
    feeds.create(store, LAB, LAB, title="Quiet Lab", source_category="Vendor")
    write(store, LAB, f"{LAB}title", "Cobalt Strike again", "It was exploited.", 2020, author="Zoë Night")
    write(store, LAB, f"{LAB}often", "Often", "Cobalt, cobalt and cobalt were exploited. " + "x " * 500, 2021)
    write(store, LAB, f"{LAB}once", "Once", "A strike on cobalt, by evil[.]example \x1b[2J. " + "x " * 500, 2022)
    write(store, NEWS, f"{NEWS}newer", "Newer", "Cobalt strike. " + "x " * 500, 2023, categories=["Malware"])
    write(store, NEWS, f"{NEWS}bare", "Bare fe80::1", None)
    write(store, NEWS, f"{NEWS}page/2", "Cobalt listing", "Cobalt", shown=False)
    return store


def slugs(store, text, **paging):
    rows = search.page(search.select(store, text), paging.pop("size", 0), **paging).rows
    return " ".join(row["url"].rpartition("/")[2] for row in rows)


def test_words_and_terms(filled):
    expected = {
        "cobalt": "title often newer once",  # in the title; often; and then the newer of two that are alike
        "exploited COBALT": "title often",
        '"cobalt strike"': "title newer",
        'cobalt -"cobalt strike"': "often once",
        "hxxps://evil.example/,exploited": "title once often",
        "expl* & again": "title",
        '"again it"': "",
        "markup": "",
        "fe80::1": "bare",
        "-cobalt": "bare",
        "cobalt feed:quiet -author:zoe": "often once",
        f"feed:{ids.feed_id(NEWS)}": "newer bare",
        "category:vendor,malware after:2021 before:2023-01-01": "once often",
        "category:mal": "",
        "title:ofte url:lab": "often",
        "after:1d": "",
    }
    assert {text: slugs(filled, text) for text in expected} == expected
    assert slugs(filled, "cobalt", size=2, skip=1) == "often newer"
    assert slugs(filled, "cobalt", size=3, by_date=True) == "newer once often"
    assert search.select(filled, "x after:2020 feed:nowhere").notes() == [
        "No feed has 'nowhere' as its id, or in its title or URL",
        "Of 1 post only the title and any summary could be searched",
        "1 post without a date could not match",
    ]
    for text, reason in {
        "???": "no letter",
        "a*": "at least 3",
        "after:soon": "not a date",
        "autor:a": "author:",
    }.items():
        with pytest.raises(QueryError, match=reason):
            search.select(filled, text)


def test_a_search_follows_edits_and_shows_a_post_of_two_feeds_once(filled):
    copy = write(filled, f"{LAB}feed/", "http://www.lab.test/once/?utm_source=rss", "Once", "By evil.example")
    write(filled, NEWS, "https://lab.test:8443/once", "Another site", "evil.example")
    assert search.select(filled, "evil.example").count == 2
    assert search.select(filled, f"evil.example feed:{copy['feed']}").count == 1
    posts.edit(filled, copy, {"title": "Renamed"})
    assert (search.select(filled, "renamed").count, search.select(filled, "evil.example").count) == (1, 2)
    posts.delete(filled, copy)
    assert (search.select(filled, "renamed").count, search.select(filled, "evil.example").count) == (0, 2)


def test_the_posts_of_format_1_become_searchable_also_after_an_interruption(filled, monkeypatch):
    write(filled, f"{LAB}feed/", f"{LAB}title", "Cobalt Strike again", "It was exploited.", 2020)
    filled.db.posts.update_many({}, {"$unset": {"search": True}})
    filled.db.posts.drop_indexes()
    filled.db.meta.update_one({"_id": "format"}, {"$set": {"version": 1}})
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(search_index, "field_of", lambda _: 1 / 0)
        schema.prepare(filled)
    schema.prepare(filled)
    assert search_index.frequency(filled, "exploited") == 3
    filled.db.posts.update_one({"title": "Often"}, {"$unset": {"search": True}})  # as a worker of that release writes
    assert slugs(filled, "exploited") == "title often"


@pytest.mark.parametrize("few", [2, 2000])
def test_random_queries_agree_with_a_plain_reading(store, monkeypatch, few):
    monkeypatch.setattr(search_index, "FEW", few)
    rng, texts = random.Random(few), {}
    for number in range(25):
        texts[str(number)] = text = " ".join(rng.choices("abcdef", k=6))
        write(store, LAB, f"{LAB}{number}", "T", text, 2000 + number)
    for _ in range(15):
        clauses = [
            (
                rng.random() < 0.3,
                [" ".join(rng.choices("abcdef", k=rng.randint(1, 2))) for _ in range(rng.randint(1, 2))],
            )
            for _ in range(rng.randint(1, 3))
        ]
        query = " ".join("-" * no + ",".join(f'"{each}"' for each in either) for no, either in clauses) + " after:2003"
        holds = [n for n, text in texts.items() if all(no != any(p in text for p in either) for no, either in clauses)]
        found = slugs(store, query).split()
        assert sorted(found) == sorted(number for number in holds if int(number) >= 3), query
        assert slugs(store, query, size=3, skip=2).split() == found[2:5]


def test_the_command_and_the_api(tenant, filled):
    done = tenant("search", "cobalt", "-exploited", "evil.example")
    assert "2022-01-01 · Quiet Lab" in done.stdout and r"by evil[.]example \x1b[2J" in done.stdout
    assert "1 of 5 posts matches." in done.stderr
    rows = json.loads(tenant("search", "cobalt", "--json", "--top", 2).stdout)
    assert [(row["title"], row["title_marks"]) for row in rows] == [("Cobalt Strike again", [[0, 6]]), ("Often", [])]
    assert "Known terms: feed:" in tenant("search", "grade:F", code=2).stderr
    with serve(tenant) as client:
        api, lab = Api(client), f"feeds/{ids.feed_id(LAB)}/"
        page = api("GET", "posts/", q="cobalt", page_size=2)
        assert page["total_results_count"] == 4
        shared = ("id", "snippet", "marks", "score")
        assert [[post[name] for name in shared] for post in page["posts"]] == [[r[n] for n in shared] for r in rows]
        assert api.slugs(f"{lab}posts/", q="cobalt", pubdate_min="2021-01-01") == ["Often", "Once"]
        assert api.slugs("posts/", q="strike", sort="title_descending") == ["Once", "Newer", "again"]
        assert api("GET", f"{lab}rss/", q="exploited").text.count("<item>") == 2
        assert "never closed" in api("GET", "posts/", status=400, q='"open')["details"]["q"][0]
        assert "sort" in api("GET", "posts/", status=400, sort="relevance_descending")["details"]


def test_a_page_of_a_common_phrase_is_the_same_without_counting(store, monkeypatch):
    for number in range(24):
        text = f"{'of ' * (number % 5)}{'the end of' if number % 3 else 'end of the'} it"
        write(store, LAB, f"{LAB}{number}", "Post", text, 2000 + number)
    exact = [search.select(store, '"the end"').keys(by_date=by_date) for by_date in (False, True)]
    monkeypatch.setattr("trawl.analysis.posts.search.MANY", 24)
    for by_date, keys in zip((False, True), exact, strict=True):
        found = search.select(store, '"the end"')
        assert (found.keys(skip=1, top=2, by_date=by_date), found.is_counted, found.at_most) == (keys[1:3], False, 24)
        assert (found.keys(top=9, by_date=by_date), found.count) == (keys[:9], 16)


def test_the_start_of_an_indicator_is_found(store):
    texts = {"cve": "See CVE-2024-3400.", "year": "The CVE 2024 list", "old": "CVE-2023-2024", "v6": "2001:db8::1"}
    for slug, text in (texts | {"net": "10[.]0.1.7", "other": "10.0.12.7"}).items():
        write(store, LAB, f"{LAB}{slug}", "T", text)
    expected = {
        "CVE-2024*": "cve year",
        "cve-2024-*": "cve year",
        "CVE-2024": "cve year",
        "CVE-2024-34*": "cve",
        "CVE-202*": "cve old year",
        '"see CVE-2024*"': "cve",
        "cve* -CVE-2024*": "old",
        "10.0.1.*": "net",
        "2001:db8:*": "v6",
    }
    assert {text: " ".join(sorted(slugs(store, text).split())) for text in expected} == expected


def test_a_pasted_title_is_found(store):
    titles = [
        "Loaders, stealers, and bots: a survey",
        "CVE-2024-3400: PAN-OS - what now?",
        "Error: disk full",
        'A 27" screen \u2014 „wirklich“, R&D',
        "Inside std::vector",
        "Why rm -rf is NOT safe",
        "re:Invent, before and after: A* search",
    ]
    for number, title in enumerate(titles):
        write(store, LAB, f"{LAB}{number}", title, "Text")
    assert [slugs(store, title) for title in titles] == list("0123456")
    assert [slugs(store, f"{title} feed:lab") for title in titles[:5]] == list("01234")
    assert (slugs(store, "rm -rf"), slugs(store, "loaders,screen").count(" ")) == ("", 1)
    for text in ("author: ada", "category:a, b"):
        with pytest.raises(QueryError, match="a value is missing"):
            search.select(store, text)


def test_a_post_has_the_day_of_its_own_zone(tenant, store):
    for slug, published in {"west": "2024-11-08T23:30:00-05:00", "east": "2024-11-09T00:30:00+09:00"}.items():
        write(store, LAB, f"{LAB}{slug}", slug, "Text", pubdate=datetime.fromisoformat(published), published=published)
    expected = {
        "after:2024-11-09": "east",
        "before:2024-11-09": "west",
        "after:2024-11-08 -after:2024-11-09": "west",
        "after:2024-11-09T00:00Z": "west",
        "after:0001-01-01 before:9999-12-31": "west east",
    }
    assert {text: slugs(store, text) for text in expected} == expected
    assert "2024-11-08 · " in tenant("search", "west").stdout
    assert [row["pubdate"][:10] for row in search.page(search.select(store, ""), 0).rows] == [
        "2024-11-08",
        "2024-11-09",
    ]
