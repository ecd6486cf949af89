"""Trawl's tests, on real servers."""
