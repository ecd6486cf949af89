"""The analyses, report and records of a posts run."""
