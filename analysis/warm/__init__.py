"""The analyses, report and records of a warm run."""

ANALYSES = ["hits", "cold", "causes", "vary", "slow", "failures", "trend"]
