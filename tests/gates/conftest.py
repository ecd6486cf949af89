import pytest

from tests.sites.inline import crawl, reachable
from trawl.core.jobs.spider import SpiderOptions
from trawl.core.store import runs
from trawl.producer.plans.spider import SpiderPlan
from trawl.workers.jobs import spider


@pytest.fixture
def night(own_store):
    """Works a plan through, as a run of its own."""

    def work(plan, kind, **values):
        run = crawl(own_store, plan, kind)
        runs.update(own_store, run.id, name=run.id, **values)
        return runs.by_id(own_store, run.id)

    return work


@pytest.fixture
def spidered(night, web):
    def work(site, series=None, **options):
        chosen = SpiderOptions(**reachable(web, **{"audit": True, "retries": 0} | options))
        return night(SpiderPlan([site.url()], chosen), spider.KIND, series=series)

    return work
