"""The indexes of what is derived from a census's records: grades, tests, CSP findings and technologies."""

from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache

from analysis import lexicon
from analysis.base import Query
from analysis.census import fingerprinting, grading
from analysis.census.fingerprinting import Fingerprints, Technology
from analysis.census.index import Index
from core.store.connections import Document

Described = Mapping[str, Iterable[object]]


class Technologies(Index):
    """By the given rules, or by Trawl's own.

    A value of `tech_version` is a name, `=` and a version. One of `lacks` is evidence that an answer does not have.
    """

    part = "index-technologies"
    fields: tuple[str, ...] = ("tech", "tech_version", "tech_category", "answered", "lacks")
    work = "Finding technologies"

    def __init__(self, fingerprints: Fingerprints | None = None) -> None:
        self._given = fingerprints

    @cached_property
    def fingerprints(self) -> Fingerprints:
        return self._given or fingerprinting.load()

    def rules(self) -> str:
        return f"{lexicon.version_of(__package__)} {self.fingerprints.version}"

    def projection(self) -> Document:
        return _projection([*self.fingerprints.fields, "headers", "cname", "page.truncated"])

    def describe(self, result: Document) -> Described:
        if result["outcome"] != "ok":
            return {}
        return _of_technologies(self.fingerprints.detect(result), result.get("cname") is None, not result.get("page"))

    def warnings(self) -> list[str]:
        return self.fingerprints.warnings()


class Details(Technologies):
    """Grades, and technologies by Trawl's own rules. A value of `not_checked` is a test, and one of `test` a result."""

    part = "index-details"
    fields = (
        "grade",
        "score",
        "not_graded",
        "test",
        "not_checked",
        "has_csp",
        "csp",
        "csp_severity",
        *Technologies.fields,
    )
    work = "Grading and finding technologies"

    def rules(self) -> str:
        return f"{super().rules()} {grading.rules_version()}"

    def projection(self) -> Document:
        return _projection([*super().projection(), *grading.FIELDS])

    def describe(self, result: Document) -> Described:
        grade = grading.grade(result)
        described = {**super().describe(result), **_of_grade(grade._replace(csp_findings=()))}
        if grade.csp_findings:
            described["has_csp"] = [True]
            described["csp"] = {finding.code for finding in grade.csp_findings}
            described["csp_severity"] = {finding.severity for finding in grade.csp_findings}
        return described


@lru_cache(maxsize=5000)
def _of_technologies(found: tuple[Technology, ...], no_cname: bool, no_page: bool) -> Described:
    return {
        "answered": [True],
        "lacks": ["cname"] * no_cname + ["page"] * no_page,
        "tech": [each.name for each in found],
        "tech_version": [f"{each.name}={each.version}" for each in found if each.version],
        "tech_category": {category for each in found for category in each.categories},
    }


@lru_cache(maxsize=5000)
def _of_grade(grade: grading.Grade) -> Described:
    if grade.not_graded:
        return {"not_graded": [grade.not_graded]}
    checked = [result for result in grade.results if result != grading.NOT_CHECKED]
    return {
        "grade": [grade.letter],
        "score": [grade.score],
        "test": checked,
        "not_checked": grade.not_checked,
        "has_csp": [True] * grade.has_csp,
    }


def _projection(paths: list[str]) -> Document:
    """MongoDB refuses a path beside its parent."""
    return {path: True for path in paths if path.rpartition(".")[0] not in paths}


DETAILS = Details()


def technologies_for(query: Query) -> Technologies:
    """The index that has the technologies, by the rules of --fingerprints too if the query has that option."""
    if not (paths := query.options.get("fingerprints")):
        return DETAILS
    if "fingerprints" not in query.memo:
        query.memo["fingerprints"] = fingerprinting.load(*paths)
    return Technologies(query.memo["fingerprints"])
