"""Where the parts of a run are kept: its frontier, its bodies, its list of URLs and so on.

Each collection and index is a file that MongoDB must create and hold open. So a small run keeps its parts as rows of
one shared collection, and moves them to collections of its own when it grows. Those are faster, and quick to drop.
"""
