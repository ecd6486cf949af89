"""The spider."""

from trawl.workers.jobs.spider.job import KIND

__all__ = ["KIND"]
