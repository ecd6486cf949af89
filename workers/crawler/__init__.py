"""The site crawler, on which spider, warm and posts are built. See docs/contributing/crawler.md."""
