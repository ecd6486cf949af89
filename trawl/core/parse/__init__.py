"""Parsers for what sites send: HTML, CSS, robots.txt, sitemaps, cache headers and dates."""
