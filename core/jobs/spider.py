"""The options of a spider run."""

from dataclasses import dataclass

from core.jobs.options import SiteOptions


@dataclass(frozen=True, kw_only=True)
class SpiderOptions(SiteOptions):
    depth: int | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    html: bool = True
    sitemap: bool = False
    check_external: bool = False
