"""The analyses, report and records of a warm run."""
