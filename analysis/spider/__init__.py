"""The analyses, report and records of a spider run."""

ANALYSES = ["audit", "broken", "redirects", "inlinks", "depth", "titles", "slow", "orphans", "trend"]
FORMATS = ["graphml"]
