"""Reads an article out of a page. Pure functions: bytes in, plain data out."""
