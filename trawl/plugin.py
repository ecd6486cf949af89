"""All that a new kind of job needs. docs/extending.md explains it; these names keep working from release to release."""

from trawl.cli.flags import Launch, checked
from trawl.cli.jobs import JobCommand, JobSpec
from trawl.cli.messages import command, say
from trawl.cli.site_flags import to_seeds, trusted
from trawl.cli.site_summary import say_skipped
from trawl.core.entries import Entry
from trawl.core.errors import InputError, TrawlError
from trawl.core.jobs.options import ListOptions, option
from trawl.core.jobs.site_options import SiteOptions
from trawl.core.net.dns import Resolver
from trawl.core.net.failures import Failure
from trawl.core.net.fetch.fetcher import Body, Response
from trawl.core.outcomes import Outcome
from trawl.core.parse.html import Markup
from trawl.core.store.connections import Document, Store
from trawl.core.store.runs import Run
from trawl.operations.session import Session
from trawl.producer.inputs.domain_list import DomainList
from trawl.producer.plans.lists import ListPlan
from trawl.producer.plans.sites import SitePlan
from trawl.values.urls import is_same_site, resolve
from trawl.workers.crawler.job import Request, SiteJob, Visit, basic_record
from trawl.workers.crawler.kind import SiteKind
from trawl.workers.scanner.batch_runner import Visitor
from trawl.workers.scanner.kind import ListKind

__all__ = [  # noqa: RUF022
    # Every job
    "JobSpec", "JobCommand", "Launch", "option", "checked", "say", "command",
    "Document", "Outcome", "Run", "Session", "Store", "InputError", "TrawlError",
    # A job over a list of domains
    "ListOptions", "ListPlan", "DomainList", "ListKind", "Visitor", "Resolver", "Failure",
    # A job that crawls sites
    "SiteOptions", "SitePlan", "SiteKind", "SiteJob", "Entry", "Request", "Response", "Body", "Visit", "Markup",
    "basic_record", "resolve", "is_same_site", "to_seeds", "trusted", "say_skipped",
]  # fmt: skip
