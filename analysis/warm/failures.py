"""The requests of a warm run that went wrong."""

from analysis.base import Analysis, Column, Pipeline, Query
from core.store.connections import Document

FAILED: Document = {"$or": [{"outcome": {"$ne": "ok"}}, {"status": {"$gte": 400}}, {"challenged": True}]}


class Failures(Analysis):
    question = "Which URLs failed, answered with an error, or met a bot wall?"
    columns = (Column("url", "url"), *map(Column, ("variant", "outcome", "status", "challenged", "error")))

    def pipeline(self, query: Query) -> Pipeline:
        return [
            {"$match": FAILED},
            {"$project": {"_id": False} | {column.key: True for column in self.columns}},
            {"$sort": {"status": -1, "url": 1, "variant": 1}},
            *query.limit,
        ]


ANALYSIS = Failures()
