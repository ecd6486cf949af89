"""The cache warmer."""

from trawl.workers.jobs.warm.job import KIND

__all__ = ["KIND"]
