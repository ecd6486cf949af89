"""The site crawler, on which the spider, the warmer and the post reader are built. See docs/site-crawler.md."""
