"""Reads users' files: lists of domains and of URLs."""
