import pytest

from trawl.core.browser import chromium


@pytest.fixture(scope="session")
def browser():
    return chromium.locate(None) or pytest.skip("needs Chromium")
