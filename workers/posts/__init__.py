"""The posts job: find a blog's posts in several sources, then read each. See docs/posts.md."""
