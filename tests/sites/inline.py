"""Runs a job on the site crawler in the test's own process."""

from trawl.core.store import runs
from trawl.core.store.queue import ledger
from trawl.producer.plans import open_run
from trawl.workers.runtime.context import JobContext


def reachable(web, **options):
    """Options with which a crawl reaches the test's web."""
    return {"resolver": web.resolver, "allow_private": True, "delay": 0} | options


def crawl(store, plan, kind):
    """Begin or carry on the run, and work until it ends. Returns it."""
    run, _ = open_run(store, plan, "inline", "sites", fresh=False)
    plan.feed(store, run)
    context = JobContext(store, "job", "worker")
    context.beat = lambda seconds=0: None  # its alarm would end this process
    for _ in range(8):
        run = runs.by_id(store, run.id)
        if run.state in runs.ENDED:
            return run
        kind.work(context, run, ledger.lease(store, {"run": run.id, "open": True}, "job", "worker"))
        ledger.settle(store, run.id)
    raise AssertionError("the crawl does not end")


def outcomes(store, run):
    return {"/" + each["url"].split("/", 3)[3]: each["outcome"] for each in run.collection(store).find()}
