"""A schedule's steps, taken by hand on a database without workers."""

from datetime import timedelta

import pytest
from apprise.plugins.slack import NotifySlack

from tests.support.inboxes import Webhook
from trawl.cli.jobs import read_words
from trawl.core.cron import Cron
from trawl.core.errors import InputError
from trawl.core.store import runs, series
from trawl.core.store.lists import inputs
from trawl.core.store.schedules import leases, records
from trawl.core.store.status.schedules import of_schedules
from trawl.doctor import servers
from trawl.operations import schedules
from trawl.operations.schedules import stored_jobs, tending
from trawl.operations.session import Session


class Nightly:
    def __init__(self, store, folder):
        self.store, self.list = store, folder / "hosts.txt"

    def add(self, hosts="a.test", **settings):
        self.list.write_text(hosts)
        with stored_jobs.checked(*read_words(["census", str(self.list)]), "nightly") as job:
            schedules.add(self.store, "nightly", Cron.parse("0 0 29 2 *", "UTC"), job, **settings)
        self.list.unlink()

    def backdate(self, field="due_at"):
        self.store.db.schedules.update_one({}, {"$set": {field: self.store.now() - timedelta(days=5000)}})

    def tend(self, load=stored_jobs.load):
        lease = leases.take(self.store, "nightly", self.store.now())
        try:
            tending.tend(Session(self.store, None), lease, load)
        finally:
            leases.release(self.store, lease)

    def fail(self, error="it <b>broke</b>"):
        self.backdate()
        self.tend()
        runs.fail(self.store, self.runs[-1].id, error)
        self.tend()

    @property
    def runs(self):
        return series.members(self.store, "nightly")

    @property
    def status(self):
        return of_schedules(self.store)[0]

    @property
    def is_ready(self):
        return leases.ready(self.store, self.store.now()) == ["nightly"]


@pytest.fixture
def nightly(store, tmp_path):
    return Nightly(store, tmp_path)


def test_it_catches_up_once_and_never_overlaps(store, nightly):
    nightly.add()
    assert not nightly.is_ready
    nightly.backdate()
    nightly.add("b.test")
    assert nightly.is_ready and nightly.status.overdue_seconds
    warnings = [each.message for each in servers.check(store) if (each.check, each.level) == ("schedules", "warning")]
    assert "nightly: it is overdue" in warnings[0] and "no retry worker" in warnings[1]

    nightly.tend()
    [run] = nightly.runs
    assert [piece.domains for piece in inputs.stored(store, run)] == [["b.test"]]
    assert nightly.status.next_at > store.now() and not nightly.is_ready

    nightly.backdate()
    nightly.add("c.test")
    assert not nightly.is_ready and "has not ended" in nightly.status.warnings[0]
    runs.cancel(store, run.id)
    nightly.tend()
    assert (len(nightly.runs), nightly.status.last_state, nightly.status.warnings) == (1, "cancelled", [])
    assert store.db.schedule_files.files.count_documents({}) == 1
    schedules.remove(store, "nightly")
    assert store.db.schedule_files.chunks.count_documents({}) == 0 and len(nightly.runs) == 1


@pytest.mark.parametrize("step", ["begin", "note_started"])
@pytest.mark.parametrize("is_written", [False, True])
def test_a_death_at_any_write_gives_one_run(nightly, monkeypatch, step, is_written):
    def die(*arguments, write=getattr(leases, step)):  # noqa: B008
        if is_written:
            write(*arguments)
        raise SystemExit

    nightly.add()
    nightly.backdate()
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(leases, step, die)
        nightly.tend()
    nightly.tend()
    assert [(run.state, run.total) for run in nightly.runs] == [("running", 1)]


def test_one_process_holds_the_lease(store, nightly):
    nightly.add()
    nightly.backdate()
    first = leases.take(store, "nightly", now := store.now())
    assert leases.take(store, "nightly", now) is None and not nightly.is_ready
    assert leases.take(store, "nightly", now + leases.LEASE)
    assert not leases.renew(store, first, now)
    with pytest.raises(leases.ScheduleLost):
        tending.tend(Session(store, None), first, stored_jobs.load)
    assert nightly.runs == []


def test_a_job_that_cannot_start_is_told_of(store, nightly):
    with Webhook() as hook:
        nightly.add(notify=[hook.url])
        store.db.schedules.update_one({}, {"$set": {"job.options.withdrawn": True}})
        nightly.backdate()
        nightly.tend()
        nightly.add(notify=[hook.url])
        nightly.backdate()
        lease = leases.take(store, "nightly", store.now())
        schedule = leases.read(store, lease)
        leases.begin(store, lease, schedule, records.Firing("nightly@then", store.now(), schedule.job))
        for _ in range(tending.MAX_CRASHES):
            leases.release(store, lease, crashed=True)
        tending.tend(Session(store, None), lease, stored_jobs.load)
    assert [(each["title"], each["type"]) for each in hook.received] == [
        ("Trawl nightly: the run failed", "failure")
    ] * 2
    assert "--withdrawn" in hook.received[0]["message"] and "died 5 times" in hook.received[1]["message"]
    assert "its last run failed" in nightly.status.warnings[0]


def test_a_digest_is_retried_only_where_it_did_not_arrive(store, nightly, monkeypatch):
    with Webhook() as hook, Webhook() as slack:
        monkeypatch.setattr(NotifySlack, "webhook_url", slack.origin)
        nightly.add(notify=["https://hooks.slack.com/services/T0000/B0000/private0", hook.url])
        hook.status = 503
        nightly.fail("a site said <!channel>")
        assert "1 notification could not be delivered" in nightly.status.warnings[1]
        assert "address 2, webhook: it answered 503" in nightly.status.warnings[1]
        assert "private" not in str(nightly.status) and nightly.status.undelivered == 1

        hook.status = 200
        nightly.backdate("outbox.0.retry_at")
        assert nightly.is_ready
        nightly.tend()
    assert hook.paths == ["/hooks/private-path?token=private-token"] * 2
    [sent], [chat] = hook.received, slack.received
    assert "a site said" in sent["message"] and "<" not in chat["attachments"][0]["text"]
    assert records.named(store, "nightly").outbox == []


def test_a_mended_address_gets_what_is_waiting(nightly):
    with Webhook() as mistyped, Webhook() as hook:
        mistyped.status = 404
        nightly.add(notify=[mistyped.url])
        nightly.fail()
        nightly.add(notify=[hook.url])
        nightly.tend()
    assert (len(hook.received), nightly.status.undelivered) == (1, 0)


def test_a_bad_query_is_refused(store, nightly):
    with pytest.raises(InputError, match="colour"):
        nightly.add(where="colour:red")
    assert records.select(store) == []
    nightly.add(where="tld:test tech:nginx grade:F expires:<30d header:server")
