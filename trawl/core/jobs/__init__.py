"""Each job's options, with their flags and defaults, and `FIELDS`, the schema of its records.

A schema gives each field in order, with its type: `str`, `int`, `float`, `bool`, `datetime`, `[type]` for a list,
`{name: type}` for an object, or `object` for any JSON. Every field may be null. Every export format follows from it.
"""

from typing import Any

Fields = dict[str, Any]
