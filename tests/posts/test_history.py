"""A post's revisions, and what each pass found."""

import pytest

from trawl.core.store.posts import feeds, history, posts


@pytest.fixture
def write(store):
    feed = feeds.create(store, "https://lab.test/", "https://lab.test/")["_id"]

    def write(job, key=1, **values):
        new = posts.blank(feed, key, f"https://lab.test/{key}") | {"shown": True, "is_full_text": True, "title": "One"}
        return posts.change(store, key, lambda old: (old or new) | values, job)

    return write


def test_each_pass_knows_its_new_edited_and_vanished_posts(store, write):
    write("a", text="A summary", is_full_text=False)
    write("b", text="The first text", is_full_text=True)
    write("b", text="The  first\ntext", title="One, chosen anew")
    write("c", text="The second text")
    write("c", key=2, text="Another post")
    write("d", vanished="status 404")
    post = write("e", vanished=None, title="Renamed", marks=[1])

    found = {job: list(history.changes(store, post["feed"], [job])) for job in "abcde"}
    assert [[(row["change"], row["link"][-1]) for row in rows] for rows in found.values()] == [
        [("new", "1")],
        [],
        [("new", "2"), ("edited", "1")],
        [("vanished", "1")],
        [("returned", "1"), ("edited", "1")],
    ]
    assert (found["d"][0]["reason"], found["e"][1]["earlier_title"]) == ("status 404", "One, chosen anew")
    earlier = [(each["number"], each["text"], each["job"]) for each in history.revisions(store, post)]
    assert (earlier, post["edits"]) == ([(1, "The  first\ntext", "c"), (2, "The second text", "e")], 2)
    assert "text" not in history.revisions(store, post, with_text=False)[0]
    posts.delete(store, post)
    assert history.revisions(store, post) == []


def test_a_page_that_always_differs_keeps_its_first_and_latest_texts(store, write, monkeypatch):
    monkeypatch.setattr(history, "MAX_REVISIONS", 3)
    for day in range(7):
        post = write("a", text=f"Quote {day}")
    assert [each["text"] for each in history.revisions(store, post)] == ["Quote 0", "Quote 4", "Quote 5"]
    feeds.delete(store, post["feed"])
    assert store.db.post_history.count_documents({}) == 0
