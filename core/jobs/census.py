"""The options of a census run."""

from dataclasses import dataclass

from core.jobs.options import ListOptions


@dataclass(frozen=True, kw_only=True)
class CensusOptions(ListOptions):
    method: str = "get"
    per_address: int = 16
    www: bool = True
    exclude: tuple[str, ...] = ()
    https_port: int = 443
    http_port: int = 80
