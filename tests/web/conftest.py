import pytest

from tests.support.pages import Visitor, hosted
from trawl.core.jobs.census import CensusOptions
from trawl.core.store import runs
from trawl.core.store.queue import dead_letters, ledger
from trawl.web.app import create_app


@pytest.fixture
def client(store):
    """The web app in this process, on empty databases that no worker attends."""
    return create_app(store).test_client()


@pytest.fixture(scope="session")
def shared_app(own_store):
    """The web app on `own_store`, for tests that make runs of their own there."""
    return create_app(own_store)


@pytest.fixture
def visitor(shared_app, page):
    """A real browser on that app: `visitor.open(path)` and `visitor.follow(selector)` check the page, and give it."""
    with hosted(shared_app) as url:
        yield Visitor(page, url)


@pytest.fixture
def seed(store):
    """Makes a run from batches of ten domains: some done, and some parked with a cause."""

    def seed(name, *, done=0, parked=0, pending=0, cause="crashed"):
        run = runs.create(store, name, "census", "census", CensusOptions(), {})
        batches = [ledger.new_batch(run, str(number), number) for number in range(done + parked + pending)]
        ledger.add(store, batches)
        runs.finish_planning(store, run.id, 10 * len(batches))
        ids = [batch.id for batch in batches]
        ledger.fail_matching(store, {"_id": {"$in": ids[:parked]}}, cause)
        for chosen, state, outcome in [(ids[:parked], "parked", "failed"), (ids[parked:][:done], "done", "ok")]:
            ended = {"state": state, "started": True, "open": False, "counts": {outcome: 10}}
            store.db.batches.update_many({"_id": {"$in": chosen}}, {"$set": ended})
        ledger.settle(store, run.id)
        dead_letters.mirror(store)
        return runs.by_id(store, run.id)

    return seed
