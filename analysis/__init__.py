"""Aggregations, reports and exports over stored results. Each built-in job has a package of its name here."""
