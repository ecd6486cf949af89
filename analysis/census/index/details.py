"""The indexes of what is derived from a census's records: grades, tests, CSP findings and technologies."""

from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from itertools import compress

from trawl.analysis.base import Query
from trawl.analysis.census import fingerprinting, grading, policy_term
from trawl.analysis.census.fingerprinting import Fingerprints, Technology
from trawl.analysis.census.index import Index
from trawl.analysis.query.versions import product_of
from trawl.core.store.connections import Document

Described = Mapping[str, Iterable[object]]
_LACKS = {
    "cname": "CNAMEs are not recorded",
    "issuer": "the certificate's issuer is not recorded",
    "page": "markup was not checked, which --page does",
    "protocol": "the protocol was not tested, since a census speaks only HTTP/1.1",
}


class TechnologyIndex(Index):
    """By the given rules, or by Trawl's own.

    A value of `tech_version` is a name, `=` and a version. One of `lacks` is what some technologies need and an
    answer does not have, and one of `tech_unchecked` a technology that was found in spite of that. One of
    `cdn_sign` is a CDN, `=` and a sign of it.
    """

    name = "index-technologies"
    fields: tuple[str, ...] = (
        "tech",
        "tech_version",
        "tech_category",
        "tech_unchecked",
        "cdn_sign",
        "answered",
        "lacks",
    )
    work = "Finding technologies"

    def __init__(self, fingerprints: Fingerprints | None = None) -> None:
        self._given = fingerprints

    @cached_property
    def fingerprints(self) -> Fingerprints:
        return self._given or fingerprinting.load()

    def rules(self, query: Query) -> object:
        return self._given and self._given.version

    def projection(self) -> Document:
        return _projection([*self.fingerprints.fields, "headers", "cname", "page.truncated", "tls.version"])

    def describe(self, result: Document) -> Described:
        if result["outcome"] != "ok":
            return {}
        has = result.get("cname") is not None, bool(result.get("page")), bool((result.get("tls") or {}).get("version"))
        return _of_technologies(self.fingerprints, self.fingerprints.detect(result), has)

    def warnings(self) -> list[str]:
        return self.fingerprints.warnings()


class DetailsIndex(TechnologyIndex):
    """Grades, and technologies by Trawl's own rules. A value of `not_checked` is a test, and one of `test` a result.

    `server` has what the Server header names first, in lower case.
    """

    name = "index-details"
    fields = (
        "grade",
        "score",
        "not_graded",
        "test",
        "not_checked",
        "has_csp",
        "csp",
        "csp_severity",
        "policy",
        "server",
        "server_version",
        *TechnologyIndex.fields,
    )
    work = "Grading and finding technologies"

    def projection(self) -> Document:
        return _projection([*super().projection(), *grading.FIELDS])

    def describe(self, result: Document) -> Described:
        grade = grading.grade(result)
        described = {**super().describe(result), **_of_grade(grade._replace(csp_findings=()))}
        if result["outcome"] == "ok":
            described |= _of_server(result)
        if not grade.not_graded:
            described["policy"] = policy_term.index_values(result)
        if grade.csp_findings:
            described["has_csp"] = [True]
            described["csp"] = {finding.code for finding in grade.csp_findings}
            described["csp_severity"] = {finding.severity for finding in grade.csp_findings}
        return described


@lru_cache(maxsize=5000)
def _of_technologies(fingerprints: Fingerprints, found: tuple[Technology, ...], has: tuple[bool, ...]) -> Described:
    lacks, cdns = _lacking(fingerprints, has), (each for each in found if each.name in fingerprints.cdns)
    return {
        "answered": [True],
        "lacks": lacks,
        "tech": [each.name for each in found],
        "tech_version": [f"{each.name}={each.version}" for each in found if each.version],
        "tech_category": {category for each in found for category in each.categories},
        "tech_unchecked": [each.name for each in found if fingerprints.needs(each.name) in lacks],
        "cdn_sign": [f"{each.name}={sign.removeprefix('header ')}" for each in cdns for sign in each.evidence],
    }


@lru_cache(maxsize=50)
def _lacking(fingerprints: Fingerprints, has: tuple[bool, ...]) -> set[str]:
    kinds = set(compress(("cname", "page", "issuer"), has))
    return {
        needs for needs in map(fingerprints.needs, fingerprints.names()) if needs and kinds.isdisjoint(needs.split())
    }


def _of_server(result: Document) -> Described:
    named = [product_of(value) for name, value in result.get("headers") or () if name.lower() == "server"]
    return {
        "server": [product.lower() for product, _ in named if product],
        "server_version": [f"{product.lower()}={version}" for product, version in named if product and version],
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
        "has_csp": [True] if grade.has_csp else [],
    }


def _projection(paths: list[str]) -> Document:
    """A projection of these paths, less those whose parent is among them, which MongoDB would refuse."""
    return {path: True for path in paths if path.rpartition(".")[0] not in paths}


def not_checked(needs: str) -> str:
    """Why a site that lacks this cannot be told to be without a technology."""
    return "; and ".join(_LACKS[kind] for kind in needs.split())


DETAILS = DetailsIndex()


def technologies_for(query: Query) -> TechnologyIndex:
    """The index that has the technologies, by the rules of --fingerprints too if the query has that option."""
    if not (paths := query.options.get("fingerprints")):
        return DETAILS
    return query.once("fingerprints", lambda: TechnologyIndex(fingerprinting.load(*paths)))
