"""Every writer stops while MongoDB's disk has less than the reserve free."""

import os
import subprocess
from unittest import mock

import pytest
from pymongo.errors import OperationFailure

from tests.analyses.seeding import ask, census, site
from tests.sites.support import Site, tree
from tests.support.machine import Machine, eventually
from trawl.core.errors import TrawlError
from trawl.core.store import runs, schema, space
from trawl.core.store.lists import imports, inputs
from trawl.core.store.retrying import RetryingStore
from trawl.core.store.schedules import files
from trawl.core.store.status import of_run
from trawl.operations import publishing
from trawl.operations.session import connected
from trawl.workers.runtime.retry import RetryWorker

MORE_THAN_ANY_DISK = 2**60


def test_commands_that_write_much_are_refused_with_the_reason(store, tmp_path, monkeypatch):
    run, active = census(store, [site("Server: nginx")]), census(store, [], state="planning")
    (tmp_path / "hosts.txt").write_text("a.test")
    monkeypatch.setattr(space, "RESERVE", MORE_THAN_ANY_DISK)
    writers = [
        lambda: imports.drafting(store).__enter__(),
        lambda: ask(store, run, "eggs"),
        lambda: publishing.publish(store, run, lambda *_: None),
        lambda: files.put(store, "nightly", tmp_path / "hosts.txt"),
    ]
    for write in writers:
        with pytest.raises(OperationFailure) as raised:
            write()
        assert str(store.explain(raised.value)).startswith("the database's disk is full")
    RetryWorker(store).sweep()
    assert "disk is full" in of_run(store, active).waiting[0]


def test_an_import_stops_when_the_disk_fills_and_leaves_nothing(store, monkeypatch):
    before = set(store.db.list_collection_names())
    with pytest.raises(OperationFailure), imports.drafting(store) as draft:
        monkeypatch.setattr(space, "RESERVE", MORE_THAN_ANY_DISK)
        for _ in range(5):
            draft.add({"domain": "a" * 2**20})
    assert set(store.db.list_collection_names()) - before <= {"imports"}


def test_a_long_list_waits_for_room_and_a_short_one_is_stored(store, monkeypatch):
    run, waits = census(store, [], state="planning"), []
    monkeypatch.setattr(space, "RESERVE", MORE_THAN_ANY_DISK)

    def make_room():
        waits.append(store.db.inputs.count_documents({}))
        monkeypatch.undo()

    for first in (0, 99_999):
        inputs.add(RetryingStore(store, make_room), run, inputs.Piece(first, ["a.test", "b.test"], None))
    assert (waits, store.db.inputs.count_documents({})) == ([1], 2)


def test_a_migration_waits_for_room_and_runs_can_be_deleted_meanwhile(tenant, store, monkeypatch):
    run = census(store, [site()])
    store.db.meta.update_one({"_id": "format"}, {"$set": {"version": 1}})
    monkeypatch.setattr(space, "RESERVE", MORE_THAN_ANY_DISK)
    with mock.patch.dict(os.environ, tenant.env, clear=True):
        with pytest.raises(TrawlError, match="disk is full"), connected():
            pass
        with connected(makes_room=True) as session:
            runs.delete(session.store, run.id)
    assert (schema.stored_format(store), runs.select(store)) == (1, [])


@pytest.mark.fault
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_disk_with_400_mb_free(tmp_path, web, run):
    machine = Machine(tmp_path)
    machine.home.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1200m", "tmpfs", machine.home], check=True)
    try:
        machine("up", "--workers", 0, "--site-workers", 1, "--no-web")
        old = census(machine.store, [site("Server: nginx")])
        machine("export", old.name, "-o", "old.jsonl")
        with (machine.home / "ballast").open("wb") as ballast:
            os.posix_fallocate(ballast.fileno(), 0, space.free_bytes(machine.store) - 400 * 2**20)
        eventually(lambda: space.hold(machine.store))
        pages = Site(web, "river.test", tree(5))
        machine("spider", pages.url(), "--name", run, "--delay", 0, "--detach", *web.flags)
        assert "disk is full" in machine.status(run)["waiting"][0]
        for words in (["analyze", old.name, "eggs"], ["import", "old.jsonl"]):
            said = machine(*words, code=1).stderr
            assert "disk is full" in said and "no database" not in said
        machine("delete", old.name)
        assert not web.requests
        (machine.home / "ballast").unlink()
        machine.await_done(run)
        assert len(runs.named(machine.store, run).collection(machine.store, "frontier").index_information()) == 4
    finally:
        machine.close()
        subprocess.run(["umount", "--lazy", machine.home], check=True)
