"""The analyses, report and records of a spider run."""
