"""Reads domain lists and seeds, plans runs and enqueues their batches."""

import core  # noqa: F401  (core.moved serves this package's old module paths)
