"""What the analyses of a spider run mean by a page."""

# The HTML pages that answered 200: only they have their links stored.
NODES = {"$match": {"targets": {"$exists": True}}}
