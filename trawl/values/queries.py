"""Adds parameters to a URL, beside its own and once each. A parameter is `name=value`, encoded."""

from collections.abc import Sequence
from urllib.parse import unquote_plus


def with_query(url: str, parameters: Sequence[str]) -> str:
    path, _, query = url.partition("?")
    present = set(map(_meaning, query.split("&"))) if parameters else set()
    missing = [each for each in parameters if _meaning(each) not in present]
    return f"{path}?{'&'.join([query, *missing] if query else missing)}" if missing else url


def without_query(url: str, parameters: Sequence[str]) -> str:
    """The URL less what `with_query` adds, since pages and redirects echo that."""
    if not parameters:
        return url
    whole, added = with_query(url, parameters), "&".join(parameters)
    return whole[: -len(added) - 1] if whole.endswith((f"?{added}", f"&{added}")) else whole


def _meaning(parameter: str) -> tuple[str, str]:
    name, _, value = parameter.partition("=")
    return unquote_plus(name, "latin-1"), unquote_plus(value, "latin-1")
