"""A site's grade, the flaws of its CSP and the policies that it has adopted, as functions of its stored record."""

from trawl.analysis.census.grading.adoption import verdicts
from trawl.analysis.census.grading.csp import FINDINGS, SEVERITIES, CspFinding
from trawl.analysis.census.grading.grades import Grade, explained, grade
from trawl.analysis.census.grading.inputs import FIELDS, HEADERS, HOP_HEADERS, why_not_graded
from trawl.analysis.census.grading.scores import NOT_CHECKED, TESTS, letters, results

__all__ = [
    "FIELDS",
    "FINDINGS",
    "HEADERS",
    "HOP_HEADERS",
    "NOT_CHECKED",
    "SEVERITIES",
    "TESTS",
    "CspFinding",
    "Grade",
    "explained",
    "grade",
    "letters",
    "results",
    "verdicts",
    "why_not_graded",
]
