"""The RQ worker, the retry worker, and one module for each kind of job."""

import core  # noqa: F401  (core.moved serves this package's old module paths)
