"""Comparing whole censuses: the join, the order, pages, queries, and what is stored."""

import random
from dataclasses import replace

import pytest

from benchmarks.responses import results, rolled
from tests.analyses.seeding import add, ask, census, named, pick, site
from trawl.analysis.base import Query
from trawl.analysis.census import changes as census_changes
from trawl.core.errors import InputError
from trawl.core.store import runs
from trawl.operations.changes import baseline, between

HSTS = "Strict-Transport-Security: max-age=31536000"


@pytest.fixture
def nights(store):
    down = {"outcome": "refused"}
    before = named(a_fr=site(HSTS), b_test=site("Server: Caddy"), c_test=down, gone_fr=site(), same_test=site("Age: 1"))
    after = named(new_test=site(), same_test=site("Age: 2"), c_test=site(), a_fr=site(), b_test=down)
    return census(store, before), census(store, after)


def test_changes_come_worst_first_and_can_be_paged_and_narrowed(store, nights):
    earlier, later = nights
    query = Query(store, later)
    found = between(query, earlier)
    assert pick(found.rows(), "subject", "change", "direction") == [
        ("b.test", "outcome", "worse"),
        ("a.fr", "policy", "worse"),
        ("a.fr", "grade", "worse"),
        ("c.test", "outcome", "better"),
        ("gone.fr", "removed", "neutral"),
        ("new.test", "added", "neutral"),
    ]
    assert (list(found.counts.values()), list(found.subjects.values()), found.notes()) == ([3, 1, 2], [2, 1, 2], [])
    assert list(found.rows(skip=2, top=3)) == list(found.rows())[2:5]

    french = between(query, earlier, "tld:fr")
    assert (french.total, pick(french.rows(skip=1, top=2), "change")) == (3, [("grade",), ("removed",)])
    assert pick(between(query, earlier, "tech:Caddy").rows(), "subject") == [("b.test",)]
    assert between(query, earlier, directions=["worse"], words=["outcome"]).counts["worse"] == 1
    with pytest.raises(InputError, match="nonsense"):
        between(query, earlier, "nonsense:1")
    with pytest.raises(InputError, match="--against"):
        baseline(query)
    with pytest.raises(InputError, match="spider run"):
        between(query, replace(earlier, kind="spider"))


def test_a_comparison_is_stored_until_either_run_changes(store, nights, monkeypatch):
    earlier, later = nights
    assert between(Query(store, later), earlier).total == 6
    with monkeypatch.context() as patch:
        patch.setattr(census_changes, "compare", None)
        assert between(Query(store, later), earlier).total == 6
        assert ("server", "vanished") in pick(ask(store, later, "diff", against=earlier.name), "name", "change")
    add(store, earlier, named(new_test=site()))
    assert between(Query(store, later), earlier).total == 5
    runs.delete(store, later.id)
    assert not [name for name in store.db.list_collection_names() if name.startswith("changes-")]


def test_what_an_unfinished_run_or_an_imported_slice_lacks_is_no_change(store, nights):
    earlier, later = nights
    imported = {"file": "fr.jsonl", "caveat": "; a slice", "provenance": '{"state": "done", "where": ["tld:fr"]}'}
    found = between(Query(store, replace(later, state=runs.State.CANCELLED)), replace(earlier, imported=imported))
    assert found.counts["neutral"] == 0
    assert found.notes()[-1] == "Not compared: 2 domains that one of the runs did not cover"


def test_a_census_with_its_ids_rolled_and_its_list_shuffled_has_no_change(store):
    before, draw = [{k: v for k, v in each.items() if k != "_id"} for each in results(1200)], random.Random(2)
    after = draw.sample([rolled(each, draw) for each in before], len(before))
    earlier, later = census(store, before), census(store, after)
    assert list(between(Query(store, later), earlier).rows()) == []
    assert ask(store, later, "diff", against=earlier.name) == []
