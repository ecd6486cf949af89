"""The operations on runs, and what calls them: the command line, the web app and the demo."""

import core  # noqa: F401  (core.moved serves this package's old module paths)
