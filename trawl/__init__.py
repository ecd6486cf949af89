"""The front door: command line, web app and demo."""

import core  # noqa: F401  (core.moved serves this package's old module paths)
