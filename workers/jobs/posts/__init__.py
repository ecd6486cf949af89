"""The posts job: find a blog's posts in several sources, then read each. See docs/contributing/posts.md."""

from trawl.workers.jobs.posts.job import KIND

__all__ = ["KIND"]
