"""Renders pages in Chromium, whose only way out is a proxy that hands each request to the crawler."""
