"""The analyses, report and records of a census."""
