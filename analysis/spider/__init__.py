"""The analyses, report and records of a spider run."""

# The HTML pages that answered 200: only they have their links stored.
NODES = {"$match": {"targets": {"$exists": True}}}
