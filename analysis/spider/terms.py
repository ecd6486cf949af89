"""The query terms of a spider run."""

from analysis.query import common

TERMS = [
    *common.TERMS,
    common.number_term("depth", "depth", "depth:>3", "Clicks from a seed: 2, >3 or 1..3."),
]
