"""The pages of a run. A kind of job may have a module of its name here, with any of these:

LINKS      a subclass of `links.Links`, which says where the cells of its tables lead
EXAMPLE    a query, to show in an empty search box
TABS       more tabs, each a label and the endpoint of a view that takes the run's `name`
FINDINGS   functions of a `Query`, each of which gives some `Section`s for the run's page
figures    a function of a `Query` that gives that page's headline `Figure`s
news       a function of a store and a run that gives a sentence for that page, if it has findings without results
about_url  a function of a `Query` and a `Shown` that gives more for the page of a URL, which `URL_TEMPLATE` draws
about_unfetched  likewise, of a `Query` and a URL that the run knows of but has no record for
"""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from trawl.core.kinds import KINDS


def of_kind(kind: str, name: str, default: Any) -> Any:
    path = f"{__name__}.{kind}"
    is_built_in = kind in KINDS and KINDS[kind].analysis
    return getattr(import_module(path), name, default) if is_built_in and find_spec(path) else default
