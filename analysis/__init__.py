"""Aggregations, reports and exports over stored results."""
