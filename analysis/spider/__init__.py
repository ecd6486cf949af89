"""The analyses, report and records of a spider run."""

ANALYSES = ["broken", "redirects", "inlinks", "depth", "titles", "slow", "orphans"]
FORMATS = ["graphml"]
