"""The roles of a spider run's entries, and which URLs are the site's."""

from collections.abc import Iterable, Mapping
from typing import Any

from core.net import urls

EXTERNAL = "external"  # on another host
ASSET = "asset"  # on the site, and requested by --audit although no link leads there


def starts_of(seeds: Iterable[str], details: Mapping[str, Any]) -> list[str]:
    """The seeds, and where they have moved to."""
    return [*seeds, *(move["to"] for move in details.get("moved", {}).values())]


def prefixes_of(starts: Iterable[str]) -> tuple[str, ...]:
    """How the URLs on these hosts begin."""
    return tuple({f"{scheme}://{urls.host_of(url)}/" for url in starts for scheme in ("http", "https")})
