"""Cron lines, --keep, the digest's wording, and what `add` refuses. None of these needs a server."""

import gzip
from datetime import UTC, datetime, timedelta

import pytest

from trawl.cli.jobs import read_words
from trawl.core.cron import Cron
from trawl.core.errors import InputError
from trawl.core.store.runs import Run, State
from trawl.operations.schedules import digests, notifying, stored_jobs
from trawl.operations.schedules.retention import surplus

NOW = datetime(2025, 3, 1, tzinfo=UTC)
KEY = "AKIA" + "QWERTY7UIOP2ASDF"


@pytest.mark.parametrize(
    ("line", "zone", "after", "times"),
    [
        ("0 3 * * *", "asia/tokyo", "2025-03-01 00:00", ["2025-03-01 18:00", "2025-03-02 18:00"]),
        (" @Daily ", "UTC", "2025-03-01 00:00", ["2025-03-02 00:00"]),
        ("0\t7  * * mon-fri", "America/New York", "2025-03-07 12:00", ["2025-03-10 11:00"]),
        # In Paris 02:30 is left out in spring, and comes twice in autumn.
        ("30 2 * * *", "Europe/Paris", "2025-03-29 12:00", ["2025-03-30 01:00", "2025-03-31 00:30"]),
        ("30 2 * * *", "Europe/Paris", "2025-10-25 12:00", ["2025-10-26 00:30", "2025-10-27 01:30"]),
        ("30 2 * * *", "Europe/Paris", "2025-10-26 01:10", ["2025-10-27 01:30"]),
    ],
)
def test_the_next_times(line, zone, after, times):
    cron, moment = Cron.parse(line, zone), datetime.fromisoformat(f"{after}Z")
    assert [f"{(moment := cron.after(moment)):%Y-%m-%d %H:%M}" for _ in times] == times


@pytest.mark.parametrize(
    ("line", "zone", "cause"),
    [
        ("61 3 * * *", "UTC", "bad minute"),
        ("0 3 * *", "UTC", "five fields"),
        ("0 0 3 * * *", "UTC", "five fields"),
        ("@reboot", "UTC", "five fields"),
        ("0 0 30 2 *", "UTC", "bad day-of-month"),
        ("*/0 * * * *", "UTC", "bad minute"),
        ("² * * * *", "UTC", "bad minute"),
        ("0 3 * * *", "Paris", "Did you mean Europe/Paris"),
        ("0 3 * * *", "localtime", "no time zone"),
    ],
)
def test_a_bad_time_is_refused(line, zone, cause):
    with pytest.raises(InputError, match=cause):
        Cron.parse(line, zone)


@pytest.mark.parametrize(
    ("states", "keep", "left"),
    [
        ("ddddd", 3, "..ddd"),
        ("ddd", 1, ".dd"),
        ("dffff", 2, "d..ff"),
        ("fddcd", 2, "..dcd"),
        ("fff", 1, "..f"),
        ("pddd", 2, "p.dd"),
    ],
)
def test_keep(states, keep, left):
    by_letter = {"d": State.DONE, "f": State.FAILED, "c": State.CANCELLED, "p": State.PAUSED}
    made = [Run(str(n), "", "", "", by_letter[s], {}, {}, NOW + timedelta(n)) for n, s in enumerate(states)]
    assert "".join("." if run in surplus(made, keep) else s for run, s in zip(made, states, strict=True)) == left


def test_a_digest_keeps_a_sites_text_as_text():
    after = f"<!channel> @here [pay](https://x.test)\r\nBcc: {KEY}"
    row = {"subject": "a.test", "change": "header", "direction": "worse", "before": "1", "after": after}
    report = digests.Report({"worse": 30, "better": 0}, [row | {"name": "x-say", "detail": "y" * 9000}], [], ["trawl"])
    digest = digests.write("nightly", "nightly@then", report, None, NOW)
    assert (digest.title, digest.level) == ("Trawl nightly: 30 changes (30 worse)", "warning")
    line, more = digest.body.splitlines()[:2]
    assert line.startswith("worse: a.test: header x-say: 1 → ") and "channel" in line and len(line) < 400
    assert more == "and 29 more"
    assert not [active for active in ("<", "@here", "](", "\r", KEY) if active in digest.body]
    assert digests.write("nightly", "nightly@then", report._replace(rows=[]), None, NOW) is None


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("delete top", "starts no job"),
        ("schedule run other", "starts no job"),
        ("census hosts.txt --dry-run", "starts no job"),
        ("census missing.txt", "cannot read missing.txt"),
        ("census cut.gz", "cut off"),
        ("census hosts.txt --rate fast", "--rate"),
        ("census hosts.txt --name x", "--name"),
        ("census hosts.txt --series other", "--series"),
        ("posts a.test -o posts.json", "writes no file"),
        ("spider a.test --junit audit.xml", "writes no file"),
    ],
)
def test_a_bad_job_is_refused(line, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hosts.txt").write_text("a.test\n")
    (tmp_path / "cut.gz").write_bytes(
        gzip.compress(b"".join(b"%d-a-longer-name.test\n" % n for n in range(50_000)), 1)[:-20]
    )
    with pytest.raises(InputError, match=cause), stored_jobs.checked(*read_words(line.split()), "nightly"):
        pass


@pytest.mark.parametrize(
    "words",
    [
        ["spider", "https://me:hunter2@a.test/", "--header", "X-Pass: hunter2, and more"],
        ["warm", "--seed=me:hunter2@a.test", "--header=x-pass:hunter2", "--variant", "Cookie: s=hunter2"],
        ["spider", "https://me:hunter2,hunter2 hunter2@a.test/"],
        ["posts", "a.test", "--header", "X-One: hunter2", "X-Two: hunter2"],
    ],
)
def test_a_job_is_shown_without_its_secrets(words):
    with stored_jobs.checked(*read_words(words), "nightly") as job:
        assert "hunter2" not in job.shown and "a.test" in job.shown and "hunter2" in str(job.options)


@pytest.mark.parametrize(
    "address", ["", "private-reader", "nothing://private", "https://", "mailto://", "http://[private"]
)
def test_a_bad_address_is_refused_and_not_shown(address, capfd):
    with pytest.raises(InputError, match="--notify number 2") as refusal:
        notifying.check_addresses(["https://a.test/hook", address])
    assert "private" not in str(refusal.value) and capfd.readouterr() == ("", "")
