"""Trawl's tests, on real servers."""

import pytest

pytest.register_assert_rewrite("tests.support")  # so that a helper's failed check shows its values
