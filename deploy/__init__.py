"""Runs the servers and workers of one machine under supervisor."""
