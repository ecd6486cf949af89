"""A plug-in's files are stored with its schedule, though it does not declare them as files."""

from pathlib import Path

import click
import pytest

from examples.mentions import MentionsOptions, MentionsPlan
from tests.schedules.test_tending import Nightly
from trawl.cli.jobs import read_words
from trawl.core.cron import Cron
from trawl.core.store.schedules import records
from trawl.operations import schedules
from trawl.operations.schedules import stored_jobs
from trawl.plugin import JobCommand, JobSpec


@click.command(cls=JobCommand, options=MentionsOptions)
@click.argument("site")
@click.option("--more", type=click.File())
@click.option("--most", multiple=True)
def watch(options, launch, site, more, most):
    paths = [*more.read().split(), *(Path(each).read_text() for each in most)]
    return JobSpec(MentionsPlan("watch", [f"https://{site}/{path}" for path in paths], options), launch)


def test_the_example_finds_its_list(store, tmp_path, monkeypatch):
    monkeypatch.setenv("TRAWL_KINDS", "ipv6=examples.ipv6")
    monkeypatch.chdir(tmp_path)
    Path("l.txt").write_text("a.test")
    with stored_jobs.checked(*read_words(["ipv6", "l.txt"]), "nightly") as job:
        schedules.add(store, "nightly", Cron.parse("@daily", "UTC"), job)
    Path("l.txt").unlink()
    nightly = Nightly(store, tmp_path)
    nightly.backdate()
    nightly.tend()
    assert [(run.state, run.total) for run in nightly.runs] == [("running", 1)]


@pytest.mark.fault
def test_the_example_runs_from_a_schedule(tenant, web):
    tenant.env["TRAWL_KINDS"] = "ipv6=examples.ipv6"
    web.addresses["new.test"] = ["2001:db8::1"]
    (tenant.folder / "l.txt").write_text("new.test")
    tenant("schedule", "add", "v6", "--cron", "0 0 29 2 *", "--", "ipv6", "l.txt", "--resolver", web.resolver)
    (tenant.folder / "l.txt").unlink()
    tenant("up", "--workers", 1, "--site-workers", 0, "--no-web")
    tenant("schedule", "run", "v6")
    assert [each["addresses"] for each in tenant.export("v6")] == [["2001:db8::1"]]


def test_files_are_kept_and_words_that_only_look_like_them_stay(store, tmp_path, monkeypatch):
    monkeypatch.setenv("TRAWL_KINDS", f"watch={__name__}")
    monkeypatch.chdir(tmp_path)
    contents = {"a.test": "a saved page", "more.txt": "one", "near.txt": "two", "far.txt": "three"}
    for name, content in contents.items():
        Path(name).write_text(content)
    far = str(tmp_path / "far.txt")
    words = ["watch", "a.test", "--more", "more.txt", "--most", "near.txt", "--most", far, "--phrase", far]
    with stored_jobs.checked(*read_words(words), "nightly") as job:
        schedules.add(store, "nightly", Cron.parse("@daily", "UTC"), job)
    for name in contents:
        Path(name).unlink()
    with stored_jobs.load(store, records.named(store, "nightly").job) as loaded:
        assert list(loaded.plan.seeds) == [f"https://a.test/{path}" for path in ("one", "two", "three")]
        assert loaded.plan.options.phrase == far
