"""Trawl's own jobs. Each is one object, which says where its parts are and imports each when it is needed."""
