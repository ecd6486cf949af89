"""`trawl warm`."""

from dataclasses import replace
from functools import partial

import click

from trawl.cli import flags, site_flags
from trawl.cli.completion import run_names
from trawl.cli.flags import Launch, checked
from trawl.cli.jobs import JobCommand, JobSpec
from trawl.cli.warm import sources, values
from trawl.cli.warm.summary import sum_up
from trawl.cli.warm.watch import watching
from trawl.core.jobs.parsing import to_headers
from trawl.core.jobs.site_options import MAX_PAGES
from trawl.core.jobs.warm import WarmOptions

_repeated = partial(click.option, multiple=True)
_flag = partial(flags.flag, WarmOptions)


# Stray words are refused below, unquoted: they are often the rest of a --header.
@click.command(cls=JobCommand, options=WarmOptions, context_settings={"allow_extra_args": True})
@_repeated(
    "--seed",
    "seeds",
    metavar="URL",
    callback=checked(site_flags.to_seeds_with_logins),
    help="Where to begin. Repeatable.",
)
@_flag("max")
@_flag("query", callback=checked(values.to_query))
@_flag("headers", callback=checked(to_headers))
@click.option("--debug", is_flag=True, help="Print every page found.")
@_flag("stop_on_error")
@_flag("assets")
@_flag("asset_hosts", callback=checked(values.to_hosts))
@_repeated(
    "--sitemap",
    "typed_sitemaps",
    is_flag=False,
    flag_value="",
    metavar="[URL]",
    help="Warm the pages of this sitemap; without URL, of the site's own. Repeatable.",
)
@click.option(
    "--urls",
    "list_path",
    type=flags.INPUT_FILE,
    metavar="FILE",
    help="Warm these, a URL or path a line; - for standard input.",
)
@_flag("follow")
@_flag("order_by", shell_complete=run_names)
@_repeated(
    "--variant",
    "variants",
    metavar="VARIANT",
    callback=checked(values.to_variants),
    help=f"Warm each URL as {', '.join(values.PRESETS)}, or with headers such as 'Accept-Language: de'. Repeatable.",
)
@_flag("verify")
@click.option(
    "--min-hit-rate", metavar="SHARE", callback=checked(values.to_share), help="Verify, and exit 1 below this."
)
@click.option(
    "--min-pages", metavar="N", type=click.IntRange(1, MAX_PAGES), help="Exit 1 if fewer pages than this were warmed."
)
@_flag("cache_headers")
def warm(
    options: WarmOptions,
    launch: Launch,
    seeds: site_flags.Seeds,
    typed_sitemaps: tuple[str, ...],
    list_path: str | None,
    debug: bool,
    min_hit_rate: float | None,
    min_pages: int | None,
) -> JobSpec:
    """Visit a site's pages so that its cache has them, and show whether it does.

    It is for sites of your own: by default it calls itself Googlebot, because that triggers Prerender.
    Repeating a finished command makes a new pass; after Ctrl-C, it carries on.

    \b
    Examples:
      trawl warm --seed https://example.com --debug --query _escaped_fragment_=
      trawl warm --seed example.com --max 0 --assets --variant desktop --variant mobile --verify
      trawl warm --seed example.com --sitemap --no-follow --max 0 --min-hit-rate 0.95
    """
    if click.get_current_context().args:
        raise click.UsageError("Some words belong to no flag. Put --seed before a URL, and quote a value with spaces.")
    waiting = {"--debug": debug, "--min-hit-rate": min_hit_rate is not None, "--min-pages": min_pages}
    if launch.detach and (flag := next(filter(waiting.get, waiting), None)):
        raise click.UsageError(f"{flag} waits for the run, and --detach does not.")
    verify, assets = options.verify or min_hit_rate is not None, options.assets or bool(options.asset_hosts)
    options = replace(options, verify=verify, assets=assets, logins=seeds.logins)
    plan = sources.to_plan(seeds.urls, typed_sitemaps, list_path, options)
    if min_pages and 0 < options.max * len(plan.options.homes) < min_pages:
        raise click.UsageError(f"--min-pages {min_pages} cannot be met with --max {options.max}. Add --max 0.")
    plan.is_gate = min_hit_rate is not None or bool(min_pages)
    finish = partial(sum_up, min_hit_rate=min_hit_rate, min_pages=min_pages, chose_max=options.is_given("max"))
    return JobSpec(plan, launch, finish, partial(watching, debug=debug))
