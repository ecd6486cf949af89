"""The spider."""

from trawl.workers.jobs.spider.job import KIND, Spider

__all__ = ["KIND", "Spider"]
