"""The terms that ask about what is derived from a census's records. Their filters name the fields of its index."""

import re
from collections.abc import Iterator, Sequence

from analysis import masking
from analysis.base import Query
from analysis.census import grading
from analysis.census.index.details import DETAILS, technologies_for
from analysis.query.parser import Value
from analysis.query.terms import Term
from analysis.query.values import compared, loosely, one_of
from core.store.connections import Document
from core.text import counted

NONE = "none"


def _name_and_version(value: Value, query: Query) -> tuple[str, str]:
    name, _, version = value.text.partition("=")
    return one_of(name, technologies_for(query).fingerprints.names()), version


def _tech(value: Value, query: Query) -> Document:
    name, version = _name_and_version(value, query)
    if not version:
        return {"tech": name}
    if series := re.fullmatch(r"(.+)\.[*x]", version):
        return {"tech_version": {"$regex": f"^{re.escape(f'{name}={series[1]}')}(?:\\.|\\z)"}}
    return {"tech_version": f"{name}={version}"}


def _technologies(value: Value, result: Document, query: Query) -> Iterator[str]:
    wanted = loosely(value.text.partition("=")[0])
    for each in technologies_for(query).fingerprints.detect(result):
        if loosely(each.name) == wanted:
            yield f"{each.name} {masking.mask(each.version or '')}".strip()


def _unseen(_values: Sequence[Value], query: Query) -> str | None:
    index = technologies_for(query)
    no_cname, no_page = (len(index.positions(query, "lacks", evidence)) for evidence in ("cname", "page"))
    notes = [f"CNAMEs are not recorded for {counted(no_cname, 'site')}"] * bool(no_cname)
    notes += [f"Markup was not checked for {counted(no_page, 'site')}; --page reads it"] * bool(no_page)
    return ". ".join([*notes, *index.about(query)["warnings"]]) or None


def _grade(value: Value, _query: Query) -> Document:
    letter = one_of(value.text, [*grading.letters(), NONE])
    return {"$nor": [{"grade": {"$in": grading.letters()}}]} if letter == NONE else {"grade": letter}


def _graded(_value: Value, result: Document, _query: Query) -> list[str]:
    grade = grading.grade(result)
    return [f"grade {grade.letter}, score {grade.score}" if grade.letter else f"not graded: {grade.not_graded}"]


def _not_checked(tests: Sequence[str], query: Query) -> str | None:
    counts = {test: len(DETAILS.positions(query, "not_checked", test)) for test in tests}
    listed = ", ".join(f"{test} for {counted(sites, 'site')}" for test, sites in counts.items() if sites)
    return f"Not checked, as the evidence is not recorded: {listed}" if listed else None


def _any_not_checked(_values: Sequence[Value], query: Query) -> str | None:
    return _not_checked(grading.TESTS, query)


def _own_not_checked(values: Sequence[Value], query: Query) -> str | None:
    results = grading.results()
    return _not_checked([results[one_of(value.text, results)].test for value in values], query)


def _csp(value: Value, _query: Query) -> Document:
    found = one_of(value.text, [*grading.SEVERITIES, *grading.FINDINGS])
    return {"csp_severity" if found in grading.SEVERITIES else "csp": found}


def _findings(value: Value, result: Document, _query: Query) -> Iterator[str]:
    for finding in grading.grade(result).csp_findings:
        if loosely(value.text) in (finding.severity, finding.code):
            yield f"{finding.code} in {masking.mask(finding.directive)}"


TERMS = [
    Term(
        "tech",
        "tech:Drupal",
        "A technology, by its name in any case. tech:PHP=8.1.2 is one version, and tech:PHP=8.x a series.",
        _tech,
        caveat=_unseen,
        evidence=_technologies,
    ),
    Term(
        "grade",
        "grade:D,F",
        "The grade, from A+ to F; A is neither A+ nor A-. none is a site that is not graded.",
        _grade,
        caveat=_any_not_checked,
        evidence=_graded,
    ),
    Term(
        "score",
        "score:<50",
        "The score behind the grade.",
        lambda value, _: {"score": compared(value.text)},
        caveat=_any_not_checked,
        evidence=_graded,
    ),
    Term(
        "test",
        "test:hsts-not-implemented",
        "A result of one of the grade's tests. The analysis grades lists them.",
        lambda value, _: {"test": one_of(value.text, grading.results())},
        caveat=_own_not_checked,
    ),
    Term(
        "unchecked",
        "unchecked:redirection",
        "A test for which a graded site has no evidence.",
        lambda value, _: {"not_checked": one_of(value.text, grading.TESTS)},
    ),
    Term(
        "csp",
        "csp:high",
        "A finding in the content security policy, by its severity or its name. The analysis csp lists them.",
        _csp,
        evidence=_findings,
    ),
]
