"""Versions compare as releases follow each other, and one that says too little decides nothing."""

import pytest

from trawl.analysis.query import versions
from trawl.analysis.query.parser import parse


@pytest.mark.parametrize(
    ("asked", "true", "false", "not_known"),
    [
        ("<8.1", "5.6.40 8.0.30 8.1.0RC1 7", "8.1 8.1.0 8.1.2 8.10.0 10.0", "8 Pro"),
        (">8.9", "8.10 8.9.1 10", "8.9 8.9.0 8.2.30", "8"),
        (">=8.0", "8 8.0.0 9.1", "7.4.33 8.0beta2", ""),
        ("<=2.4.50", "2.4.50 2.4.6 2.2", "2.4.51 2.5", "2.4 2"),
        ("<1.0.2u", "1.0.2 1.0.2k 0.9.8zh", "1.0.2u 1.0.2zf 1.1.1a", "1.0"),
        ("<2.23rc2", "2.23beta10 2.23rc1", "2.23 2.23rc10 2.25b", ""),
        ("=7.4..8.1", "7.4.0 8.0.30 8.1", "7.3.9 8.1.1 9", "7 8"),
        ("=8.1.x", "8.1 8.1.2 8.1RC1", "8.10.1 7", "8"),
        ("=v8.1", "8.1", "8.1.2 8.10", "8"),
    ],
)
def test_a_comparison_is_true_false_or_not_known(asked, true, false, not_known):
    verdict = versions.asked("tech", parse(f"tech:PHP{asked}")[0].values[0]).verdict
    for expected, shown in ((True, true), (False, false), (None, not_known)):
        assert {version: verdict(version) for version in shown.split()} == dict.fromkeys(shown.split(), expected)
