"""A small run's parts are rows of a shared collection. They behave as its own would, and move without loss."""

import itertools
import threading

import pytest
from pymongo import ReplaceOne, UpdateOne
from pymongo.collection import Collection
from pymongo.errors import DuplicateKeyError

from trawl.core.jobs.posts import PostsOptions
from trawl.core.store import runs, schema
from trawl.core.store.connections import insert_new
from trawl.core.store.parts import layout, moving
from trawl.core.store.parts.shared_part import SharedPart


def new_run(store, name, kind="posts"):
    return runs.create(store, name, kind, "posts", PostsOptions(), {})


def own_collections(store, run):
    return {name.rpartition("_")[0] for name in store.db.list_collection_names() if name.endswith(run.id)}


def exercise(part):
    """Use every method that is translated, and return all that they answer."""
    insert_new(part, [{"_id": n, "even": n % 2 == 0, "a": {"b": n, "c": 1}} for n in (5, 2, 9, 4, 2)])
    part.insert_one({"_id": "text"})
    with pytest.raises(DuplicateKeyError):
        part.update_one({"_id": 5, "even": True}, {"$set": {"x": 1}}, upsert=True)
    part.bulk_write([ReplaceOne({"_id": 7}, {"x": 7}, upsert=True), UpdateOne({"_id": 9}, {"$inc": {"x": 1}})])
    part.replace_one({"_id": 4, "even": True}, {"x": 4})
    return [
        part.update_many({"$or": [{"_id": 2}, {"x": 7}]}, {"$set": {"y": 1}}).modified_count,
        [part.find_one_and_update({"_id": "n"}, [{"$set": {"n": 1}}], upsert=True) for _ in range(2)],
        part.delete_one({"_id": "text"}).deleted_count,
        list(part.find()),
        list(part.find({"_id": {"$gt": 2}}, ["a.b"]).sort("_id", -1).limit(3)),
        [part.find_one({"_id": 5}, each) for each in (["_id"], {"_id": False}, {"a.c": 0}, {"_id": 0, "even": 1})],
        part.find_one({"x": {"$exists": True}}, sort=[("x", -1)]),
        (part.distinct("_id", {"y": 1}), part.count_documents({"y": None}), part.estimated_document_count()),
        list(part.aggregate([{"$match": {"_id": {"$in": [2, 5]}}}, {"$group": {"_id": 1, "sum": {"$sum": "$_id"}}}])),
        part.delete_many({}).deleted_count,
    ]


def test_a_shared_part_answers_as_a_collection_does_and_touches_no_other(store):
    run, other = new_run(store, "a"), new_run(store, "b")
    bystanders = [other.collection(store, "listed"), run.collection(store, "sites")]
    for each in bystanders:
        each.insert_one({"_id": 5})
    assert exercise(run.collection(store, "listed")) == exercise(store.db.plain)
    assert [list(each.find()) for each in bystanders] == [[{"_id": 5}]] * 2
    assert own_collections(store, run) == set()
    runs.delete(store, run.id)
    assert store.db[layout.SHARED].distinct(layout.RUN) == [other.id]


@pytest.mark.parametrize("notice", [0, 0.1])
def test_a_run_that_grows_moves_out_while_several_processes_write(store, monkeypatch, notice):
    run = new_run(store, "a", "spider")

    def write(first):  # with a placement of its own, as in another process
        part = SharedPart(
            store, moving.Placement(run.id, layout.Allowance((), 300, notice)), "frontier", store.unjournaled
        )
        for start in range(first, first + 400, 10):
            insert_new(part, [{"_id": key} for key in range(start, start + 10)])
            part.update_many({"_id": {"$gte": start, "$lt": start + 10}}, {"$set": {"state": "done"}})

    writers = [threading.Thread(target=write, args=(first,)) for first in (0, 400, 800)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, writers))
    own = store.db[run.collection_name("frontier")]
    assert own.count_documents({"state": "done"}) == 1200
    assert len(own.index_information()) == 4
    assert run.collection(store, "frontier").count_documents({}) == 1200, "a reader with the old record follows"
    moving.clear_vacated(store)
    assert store.db[layout.SHARED].find_one()
    monkeypatch.setattr(moving, "ROWS_LINGER", -1)
    moving.clear_vacated(store)
    assert not store.db[layout.SHARED].find_one()


def test_a_move_that_was_cut_short_is_completed_by_whoever_comes_next(store):
    run = new_run(store, "a", "spider")
    part = run.collection(store, "sites")
    part.insert_many([{"_id": 1}, {"_id": 2}])
    runs.update(store, run.id, moving=True)
    store.db[run.collection_name("sites")].insert_one({"_id": 1})
    part.update_one({"_id": 1}, {"$set": {"late": True}})
    assert runs.by_id(store, run.id).shared == []
    assert list(store.db[run.collection_name("sites")].find()) == [{"_id": 1, "late": True}, {"_id": 2}]


def test_a_method_that_is_not_translated_moves_the_run_out(store):
    part = new_run(store, "a", "spider").collection(store, "sites")
    part.insert_one({"_id": 1})
    assert part.find_one_and_delete({"_id": 1}) == {"_id": 1}
    assert part.count_documents({}) == 0


def test_a_migration_that_is_interrupted_at_every_step_loses_nothing(store, monkeypatch):
    rows = {"small": 3, "other": 2, "large": 1001, "paused": 3}
    for name, count in rows.items():
        run = new_run(store, name, "spider" if name == "large" else "posts")
        state = "paused" if name == "paused" else "done"
        store.db.runs.update_one({"_id": run.id}, {"$set": {"state": state}, "$unset": {"shared": ""}})
        for part in ("frontier", "robots"):
            store.db[run.collection_name(part)].insert_many({"_id": key, "of": name} for key in range(count))
    store.db.meta.update_one({"_id": "format"}, {"$set": {"version": 1}})

    def assert_whole():
        for run, part in itertools.product(runs.select(store), ("frontier", "robots")):
            assert list(run.collection(store, part).find()) == [
                {"_id": n, "of": run.name} for n in range(rows[run.name])
            ]

    seen = set()

    def dying_after(method):
        def call(self, *arguments, **options):
            result, step = method(self, *arguments, **options), (method, self.name, str(arguments))
            if step not in seen:
                seen.add(step)
                raise KeyboardInterrupt
            return result

        return call

    while store.db.meta.find_one({"_id": "format"})["version"] == 1:
        with monkeypatch.context() as patch:
            for name in ("aggregate", "update_one", "drop"):
                patch.setattr(Collection, name, dying_after(getattr(Collection, name)))
            with pytest.raises(KeyboardInterrupt):
                schema.prepare(store)
        assert_whole()
    assert len(seen) == 11
    assert {run.name for run in runs.select(store) if own_collections(store, run)} == {"large", "paused"}
