"""What release 1.0 documented can still be imported and run."""

import pkgutil
import runpy
from importlib import import_module

import pytest

from analysis import base
from analysis.registry import ANALYSES
from core import moved

DOCUMENTED = {
    "analysis.base": "Analysis Column Query script",
    "analysis.emoji": "Emoji",
    "analysis.headers.finds": "Detector Finds Line",
    "core.entries": "Entry robots_entry",
    "core.net.markup": "Markup srcset",
    "core.net.pages": "Body Page",
    "core.net.robots": "Robots",
    "core.net.urls": "resolve",
    "core.options": "Options ListOptions SiteOptions SpiderOptions",
    "core.store.frontier": "Frontier",
    "producer.plans": "Plan",
    "producer.site_plan": "SitePlan",
    "producer.spider_plan": "SpiderPlan",
    "trawl.cli": "main",
    "trawl.jobs": "run_job",
    "trawl.site_flags": "crawling limiting",
    "trawl.site_summary": "say_skipped",
    "workers.kinds": "Kind",
    "workers.registry": "KINDS Registration",
    "workers.shift": "Shift",
    "workers.sites.crawl": "Crawl Halted",
    "workers.sites.job": "Request SiteJob Visit basic_record",
    "workers.sites.kind": "SiteKind",
    "workers.spider": "Spider",
}


@pytest.mark.parametrize("module", DOCUMENTED)
def test_a_documented_name_is_where_it_was(module):
    for name in DOCUMENTED[module].split():
        assert getattr(import_module(module), name)


def test_every_row_of_the_table_leads_somewhere():
    for old, homes in moved.table()["modules"].items():
        assert import_module(old).__spec__.origin is None, f"{old} is a real module"
        assert all(import_module(home).__spec__.origin for home in homes)
    for path in moved.table()["names"]:
        assert pkgutil.resolve_name(path)


def test_an_old_path_gives_the_same_class_and_refuses_what_it_never_had():
    assert import_module("core.options").CensusOptions is import_module("core.jobs.census").CensusOptions
    assert not hasattr(import_module("core.options"), "nothing")
    with pytest.raises(ModuleNotFoundError):
        import_module("analysis.nothing")


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
def test_each_analysis_runs_as_a_module(monkeypatch):
    names, started = [name for each in ANALYSES.values() for name in each], []
    monkeypatch.setattr(base, "script", started.append)
    for name in names:
        runpy.run_module(f"analysis.{name.replace('-', '_')}", run_name="__main__")
    assert started == names
