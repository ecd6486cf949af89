"""The query terms of a census."""

from analysis.census.terms import certificates, derived, headers, sites
from analysis.query import common

TERMS = [
    *headers.TERMS,
    *sites.TERMS,
    common.STATUS,
    common.OUTCOME,
    common.URL,
    common.ERROR,
    common.MS,
    *derived.TERMS,
    *certificates.TERMS,
]
