"""Leases, dispatch and the retry worker's decisions, on real servers with no worker."""

import itertools
from contextlib import closing
from datetime import timedelta

import pytest
from pymongo import monitoring

from trawl.core.jobs.census import CensusOptions
from trawl.core.store import runs, status
from trawl.core.store.connections import Store
from trawl.core.store.lists import inputs, results
from trawl.core.store.lists.inputs import Piece
from trawl.core.store.queue import dead_letters, ledger, queues
from trawl.core.store.queue.dispatch import dispatch
from trawl.web.app import create_app
from trawl.workers.runtime.retry import RetryWorker


def planned_run(store, name, batches, size=4):
    run = runs.create(store, name, "census", "census", CensusOptions(), {})
    for first in range(0, batches * size, size):
        inputs.add(store, run, Piece(first, [f"site{first + n}.test" for n in range(size)], None))
    runs.finish_planning(store, run.id, batches * size)
    return runs.by_id(store, run.id)


def take(store, name="census"):
    """As a worker does."""
    dispatch(store)
    queue = queues.queue(store, name)
    job = queue.fetch_job(queue.pop_job_id())
    return ledger.claim(store, job.args[0], job.id, "worker")


def do(store, run, batch, outcome="ok"):
    todo = results.unfinished(store, run, batch)
    results.save(store, run, batch, [{"_id": key, "outcome": outcome} for key in todo], todo)
    ledger.finish(store, batch, results.count(store, run, batch))


def skip_back_off(store):
    store.db.batches.update_many({}, {"$set": {"not_before": None}})


def test_dispatch_keeps_a_short_window_however_often_it_is_called(store):
    planned_run(store, "a", 50)
    assert [dispatch(store) for _ in range(3)] == [2, 0, 0]
    assert queues.queue(store, "census").count == 2


def test_runs_take_turns(store):
    first, second = planned_run(store, "a", 20), planned_run(store, "b", 20)
    taken = [take(store).run for _ in range(10)]
    assert taken.count(first.id) == taken.count(second.id)


def test_a_job_claims_its_batch_once(store):
    planned_run(store, "a", 1)
    batch = take(store)
    assert ledger.claim(store, batch.id, batch.job, "another") is None


def test_a_stale_token_can_change_nothing(store):
    run = planned_run(store, "a", 1)
    stale = take(store)
    assert dead_letters.fail_lapsed(store) == 0
    store.db.batches.update_many({}, {"$set": {"until": store.now() - timedelta(seconds=1)}})
    RetryWorker(store).sweep()
    skip_back_off(store)
    current = take(store)
    for change in (ledger.renew, ledger.finish, ledger.release):
        with pytest.raises(ledger.LeaseLost):
            change(store, stale, {"timeout": 4})
    with pytest.raises(ledger.LeaseLost):
        do(store, run, stale, "timeout")
    assert run.collection(store).count_documents({}) == 0
    do(store, run, current)
    with pytest.raises(ledger.LeaseLost):
        results.save(store, run, stale, [{"_id": 0, "outcome": "timeout"}], {0: None})
    assert ledger.settle(store, run.id)
    assert ledger.tally(store, run) == results.count(store, run, current) == {"ok": 4}


def test_a_failed_batch_is_a_dead_letter_and_waits_behind_fresh_work(store):
    run = planned_run(store, "a", 5)
    failed = take(store)
    ledger.fail(store, failed, "$cause <b>bold</b>")
    RetryWorker(store).sweep()
    queue = queues.queue(store, "census")
    [letter] = queue.failed_job_registry.get_job_ids(cleanup=False)
    assert queue.fetch_job(letter).latest_result().exc_string == "$cause &lt;b&gt;bold&lt;/b&gt;"
    assert status.of_run(store, run).dead_letters == 1
    skip_back_off(store)
    taken = [take(store) for _ in range(5)]
    assert taken[-1].id == failed.id
    do(store, run, taken[-1])
    RetryWorker(store).sweep()
    assert queue.failed_job_registry.get_job_ids(cleanup=False) == []


def test_splitting_leaves_the_domain_at_fault_alone_and_requeue_revives_it(store):
    run = planned_run(store, "a", 1, size=40)
    retry_workers = [RetryWorker(store), RetryWorker(store)]
    tries_alone = 0
    while runs.by_id(store, run.id).state != "done":
        batch = take(store)
        keys = list(results.keys_of(batch))
        tries_alone += keys == [17]
        if 17 in keys:
            ledger.fail(store, batch, "crashed")
            for worker in retry_workers:
                worker.sweep()
        else:
            do(store, run, batch)
        skip_back_off(store)
        ledger.settle(store, run.id)
    assert tries_alone == 3
    assert ledger.tally(store, run) == {"ok": 39, "failed": 1}
    assert run.collection(store).find_one({"outcome": "failed"})["domain"] == "site17.test"

    assert dead_letters.requeue(store, run.id) == 1
    do(store, run, take(store))
    assert ledger.settle(store, run.id)
    now = status.of_run(store, runs.by_id(store, run.id))
    assert (now.outcomes, now.dead_letters) == ({"ok": 40}, 0)


def test_a_run_cancelled_during_a_requeue_counts_what_stands(store):
    run = planned_run(store, "a", 1)
    do(store, run, take(store), "timeout")
    dead_letters.requeue(store, run.id, outcomes=["timeout"])
    assert ledger.tally(store, runs.by_id(store, run.id)) == {}
    runs.cancel(store, run.id)
    assert ledger.tally(store, runs.by_id(store, run.id)) == {"timeout": 4}


def test_only_trawls_own_functions_can_be_jobs(store):
    queue = queues.queue(store, "census")
    job = queue.fetch_job(queue.enqueue("os.getpid").id)
    with pytest.raises(ValueError, match="not one of Trawl's jobs"):
        job.perform()


class Commands(monitoring.CommandListener):
    def __init__(self):
        self.count = 0

    def started(self, event):
        self.count += 1

    succeeded = failed = lambda *_: None


def test_runs_with_nothing_to_do_cost_no_query(store):
    commands = Commands()
    with closing(Store(store.settings, event_listeners=[commands])) as watched:
        client = create_app(watched).test_client()
        actions = [
            lambda: dispatch(watched),
            lambda: RetryWorker(watched).sweep(),
            lambda: status.of_runs(watched, runs.listing(watched, {})),
            lambda: client.get("/"),
            lambda: client.get("/metrics"),
        ]

        def costs(numbers):
            for number in numbers:
                run = runs.create(store, f"blog-{number}", "posts", "posts", CensusOptions(), {})
                ledger.add(store, [ledger.new_batch(run, "1", 1)])
                runs.finish_planning(store, run.id, 1)
                if number % 3 == 0:
                    runs.cancel(store, run.id)
            dispatch(store)
            client.get("/")
            totals = [commands.count, *((action() and 0) or commands.count for action in actions)]
            return [after - before for before, after in itertools.pairwise(totals)]

        assert costs(range(9)) == costs(range(9, 24))
        assert "the 6 largest of 16" in client.get("/").text
        assert 'trawl_unfinished_runs{kind="posts",state="running"} 16.0' in client.get("/metrics").text
    assert [take(store, "posts").run for _ in range(16)] == [run.id for run in runs.select(store, {"state": "running"})]
