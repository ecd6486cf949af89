"""The report and records of a posts run."""
