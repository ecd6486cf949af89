"""`--series`, and the names that stand for a series' runs."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from tests.sites.support import Site, tree
from tests.support.census import Sites
from trawl.cli.jobs import parse_job
from trawl.core.errors import InputError
from trawl.core.jobs.census import CensusOptions
from trawl.core.store import runs, series
from trawl.core.store.runs import State
from trawl.operations import control
from trawl.producer.inputs.target_list import TargetList
from trawl.producer.plans.lists import ListPlan


def test_a_series_fetches_again_and_keeps_what_it_had(trawl, web, run, tmp_path):
    sites = Sites(web, tmp_path, 2)
    census = ["census", sites.path, *web.census_flags]
    trawl(*census, "--name", f"{run}-once")
    again = trawl(*census, "--name", f"{run}-once").stderr
    assert "nothing was fetched" in again and "--series" in again and len(web.requests) == 2

    trawl(*census, "--series", run)
    trawl(*census, "--series", run, "--limit", 1, "--fresh")
    assert len(web.requests) == 5
    assert re.fullmatch(rf"{run}@\d{{4}}-\d\d-\d\dT\d\d:\d\d:\d\dZ", runs.named(trawl.store, f"{run}~1").name)
    assert (len(trawl.export(run)), len(trawl.export(f"{run}~1"))) == (1, 2)

    old = runs.named(trawl.store, f"{run}-once").collection(trawl.store)
    old.update_many({}, {"$set": {"fetched_at": datetime(2020, 1, 2, tzinfo=UTC)}})
    trawl("export", f"{run}-once", "-o", tmp_path / "old.jsonl")
    trawl("import", tmp_path / "old.jsonl", "--series", run)
    assert runs.named(trawl.store, f"{run}~2").name == f"{run}@2020-01-02T00:00:00Z"
    assert "series of census runs" in trawl("spider", "a.test", "--series", run, code=2).stderr


@pytest.mark.parametrize("job", [["spider"], ["warm", "--seed"], ["posts", "-o", "-"]])
def test_site_jobs_make_series_too(trawl, web, run, job):
    site = Site(web, "series.test", tree(2))
    for _ in range(2):
        trawl(*job, site.url(), "--delay", 0, "--series", run, *web.flags)
    assert [each.state for each in series.members(trawl.store, run)] == ["done", "done"]


@pytest.fixture
def begin(store, tmp_path):
    def begin(text="a.test\n", **how):
        (path := tmp_path / f"list-{len(text)}").exists() or path.write_text(text)
        plan = ListPlan("census", TargetList(str(path), CensusOptions()), CensusOptions())
        return control.start(store, plan, series="nightly", **how)

    return begin


def test_an_unfinished_run_is_carried_on_and_never_doubled(store, begin):
    first = begin()
    control.pause(store, first)
    assert (begin().id, runs.named(store, first.name).state) == (first.id, "running")
    with pytest.raises(InputError, match="has an unfinished run"):
        begin("other.test\n")
    control.cancel(store, first)
    with ThreadPoolExecutor(6) as pool:
        assert len({each.id for each in pool.map(lambda _: begin(), range(6))} - {first.id}) == 1
    assert len(series.members(store, "nightly")) == 2


def test_names_stand_for_finished_runs(store, begin):
    made = []
    for state in (State.DONE, State.FAILED, State.DONE, State.RUNNING):
        made.append(begin().id)
        runs.update(store, made[-1], state=state)
    assert [runs.named(store, name).id for name in ("nightly", "nightly~0", "nightly~1")] == [made[2], made[2], made[0]]
    assert runs.named(store, "nightly", under_way=True).id == made[3]
    assert series.previous(store, runs.named(store, "nightly")).id == made[0]
    assert series.previous(store, runs.named(store, "nightly~1")) is None
    with pytest.raises(InputError, match="has 2 finished runs"):
        runs.named(store, "nightly~2")
    with pytest.raises(InputError, match="Did you mean 'nightly'"):
        runs.named(store, "nihgtly")
    own = runs.create(store, "nightly", "census", "census", CensusOptions(), {})
    assert runs.named(store, "nightly").id == own.id


@pytest.mark.parametrize("flags", [["--series", "a@b"], ["--series", "a~1"], ["--series", "a", "--name", "b"]])
def test_a_bad_series_is_refused(flags):
    with pytest.raises(InputError, match="series"):
        parse_job(["spider", "a.test", *flags])
