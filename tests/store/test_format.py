from core.store import schema
from core.store.status import history
from core.store.status.history import Sample


def test_a_newer_format_is_refused(tenant, store):
    store.db.meta.update_one({"_id": "format"}, {"$inc": {"version": 1}})
    assert "Upgrade Trawl" in tenant("status", code=1).stderr


def test_an_older_format_is_migrated_once(store, monkeypatch):
    steps = []
    monkeypatch.setitem(schema.MIGRATIONS, schema.FORMAT, steps.append)
    monkeypatch.setattr(schema, "FORMAT", schema.FORMAT + 1)
    schema.prepare(store)
    schema.prepare(store)
    assert steps == [store]


def test_collections_are_compressed(store):
    options = [each["options"] for each in store.db.list_collections() if each["name"] != "meta"]
    assert options
    assert all("zstd" in each["storageEngine"]["wiredTiger"]["configString"] for each in options)


def test_a_jump_in_the_share_of_failures_is_noticed():
    steady = [Sample(3 * step, 300 * step, 270 * step) for step in range(40)]
    last = steady[-1]
    worse = [Sample(last.at + 3 * step, last.done + 300 * step, last.ok + 60 * step) for step in range(1, 11)]
    assert history.failure_jump(steady) is None
    assert [round(share, 2) for share in history.failure_jump(steady + worse)] == [0.1, 0.8]


def test_format_1_gains_the_list_of_opt_outs(tenant, store):
    store.db.optouts.drop()
    store.db.meta.update_one({"_id": "format"}, {"$set": {"version": 1}})
    tenant("status")
    assert store.db.meta.find_one({"_id": "format"})["version"] == schema.FORMAT
    assert "optouts" in store.db.list_collection_names()
