"""`trawl warm`."""

from functools import partial
from typing import Any

import click

from core.jobs.warm import WarmOptions
from trawl.cli import flags, site_flags
from trawl.cli.completion import run_names
from trawl.cli.flags import checked
from trawl.cli.jobs import run_job
from trawl.cli.warm import sources, values
from trawl.cli.warm.summary import sum_up
from trawl.cli.warm.watch import watching

_repeated = partial(click.option, multiple=True)


# Stray words are refused below, unquoted: they are often the rest of a --header.
@click.command(context_settings={"allow_extra_args": True})
@_repeated("--seed", "seeds", metavar="URL", callback=checked(site_flags.to_seeds), help="Where to begin. Repeatable.")
@site_flags.limiting(WarmOptions.max, "Pages to visit on each site, redirects included; 0 for no limit.")
@_repeated("--query", metavar="NAME=VALUE", callback=checked(values.to_query), help="Added to each page. Repeatable.")
@_repeated(
    "--header",
    "headers",
    metavar="'NAME: VALUE'",
    callback=checked(values.to_headers),
    help="Sent to the seeds' hosts only, and never shown. Repeatable.",
)
@click.option("--debug", is_flag=True, help="Print every page found.")
@click.option("--stop-on-error", is_flag=True, help="End at the first URL that fails, and exit 1.")
@click.option("--assets", is_flag=True, help="Also warm images, scripts, styles, fonts and media, beyond --max.")
@_repeated(
    "--asset-host",
    "asset_hosts",
    metavar="HOST",
    callback=checked(values.to_hosts),
    help="Warm assets on this host too; implies --assets. Repeatable.",
)
@_repeated(
    "--sitemap",
    "sitemaps",
    is_flag=False,
    flag_value="",
    metavar="[URL]",
    help="Warm the pages of this sitemap; without URL, of the site's own. Repeatable.",
)
@click.option("--urls", "list_path", metavar="FILE", help="Warm these, a URL or path a line; - for standard input.")
@click.option("--follow/--no-follow", default=True, help="Follow links from the seeds, sitemaps and --urls.")
@click.option("--order-by", metavar="RUN", shell_complete=run_names, help="Warm in this spider run's PageRank order.")
@_repeated(
    "--variant",
    "variants",
    metavar="VARIANT",
    callback=checked(values.to_variants),
    help=f"Warm each URL as {', '.join(values.PRESETS)}, or with headers such as 'Accept-Language: de'. Repeatable.",
)
@click.option("--verify", is_flag=True, help="Ask again, and show hit rates, latencies and why a URL stays cold.")
@click.option(
    "--min-hit-rate", metavar="SHARE", callback=checked(values.to_share), help="Verify, and exit 1 below this."
)
@site_flags.crawling(WarmOptions.delay, WarmOptions.robot)
@flags.launching()
@flags.fetching(WarmOptions.agent)
def warm(
    seeds: list[str],
    sitemaps: tuple[str, ...],
    list_path: str | None,
    debug: bool,
    min_hit_rate: float | None,
    **given: Any,
) -> None:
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
    launch = flags.Launch.take_from(given)
    if launch.detach and (debug or min_hit_rate is not None):
        raise click.UsageError(f"{'--debug' if debug else '--min-hit-rate'} waits for the run, and --detach does not.")
    given["verify"] |= min_hit_rate is not None
    given["assets"] |= bool(given["asset_hosts"])
    plan = sources.to_plan(seeds, sitemaps, list_path, WarmOptions(**given))
    run_job(plan, launch, partial(sum_up, min_hit_rate=min_hit_rate), partial(watching, debug=debug))
