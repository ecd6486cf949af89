"""The cache warmer."""

from workers.jobs.warm.job import KIND

__all__ = ["KIND"]
