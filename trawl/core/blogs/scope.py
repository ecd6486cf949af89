"""Decides which URLs and sitemaps are a blog's."""

import fnmatch
import hashlib
import re
from collections.abc import Callable, Sequence
from datetime import datetime
from urllib.parse import unquote

from trawl.core.jobs.posts import PostsOptions
from trawl.values import urls
from trawl.values.names import registrable_domain

_FILTERS = (
    "use_robots_txt", "lastmod_min", "sitemap_urls", "sitemap_allow_list", "ignore_sitemaps", "ignore_domain_paths",
    "path_allow_list", "path_ignore_list", "include_remote",
)  # fmt: skip


def filter_hash(options: PostsOptions) -> str:
    """A hash that is the same for options that keep the same URLs."""
    values = [getattr(options, name) for name in _FILTERS]
    values += [options.published_after] if options.published_after else []  # so that stored hashes stay valid
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:8]


def is_before(moment: datetime | None, least: str | None) -> bool:
    """Whether a moment is before `least`: another moment, or a day, which is compared in the moment's own offset."""
    if least is None or moment is None:
        return False
    return moment < datetime.fromisoformat(least) if "T" in least else moment.date().isoformat() < least


def folder_of(url: str) -> str:
    """The path that a blog's posts begin with, without its last slash."""
    path = urls.target_of(url).partition("?")[0]
    return re.sub(r"(/(index|default))?\.(html?|php|aspx?)$", "", path).rstrip("/")


def prefix_of(url: str) -> str:
    """The site and the first folder: what to suggest as a blog's URL."""
    folder, slash, _ = urls.target_of(url).partition("?")[0][1:].rstrip("/").partition("/")
    return f"{urls.origin_of(url)}/{folder + slash if slash else ''}"


class Scope:
    """A blog's URL filters. They test a `url` from `urls.resolve`; a user's patterns also test it as `written`."""

    def __init__(self, homes: Sequence[str], options: PostsOptions) -> None:
        self.homes = homes
        self._options = options
        self._folders = [(home, unquote(folder_of(home))) for home in homes]
        self._longest_first = sorted(map(folder_of, homes), key=len, reverse=True)
        self._allowed, self._ignored = _matcher(options.path_allow_list), _matcher(options.path_ignore_list)
        self._sitemap_allowed = _matcher(options.sitemap_allow_list)
        self._ignored_prefixes = tuple(map(_bare, options.ignore_domain_paths))
        self._ignored_sitemaps = set(map(_bare, options.ignore_sitemaps))

    def keeps(self, url: str, written: str = "") -> bool:
        return self._allowed(url, written) if self._options.path_allow_list else self.is_under(url)

    def keeps_entry(self, url: str, written: str, feed_url: str) -> bool:
        """Whether to keep a feed's entry, which may be anywhere on the blog's or the feed's domain."""
        if self._options.path_allow_list:
            return self._allowed(url, written)
        return self._options.include_remote or any(is_same_domain(url, each) for each in (*self.homes, feed_url))

    def ignores(self, url: str, written: str = "") -> bool:
        prefixes = self._ignored_prefixes
        if prefixes and any(form.startswith(prefixes) for form in (_bare(url), urls.target_of(url), _bare(written))):
            return True
        return self._ignored(url, written)

    def is_under(self, url: str) -> bool:
        path = unquote(urls.target_of(url).partition("?")[0]) + "/"
        return any(
            path.startswith(f"{folder}/") and (urls.is_same_site(home, url) or urls.is_same_site(url, home))
            for home, folder in self._folders
        )

    def folder(self, url: str) -> str:
        """The blog's own path, of those that `url` begins with."""
        path = urls.target_of(url).partition("?")[0] + "/"
        return next((each for each in self._longest_first if path.startswith(f"{each}/")), "")

    def is_too_old(self, lastmod: datetime | None) -> bool:
        return is_before(lastmod, self._options.lastmod_min)

    def opens(self, sitemap: str) -> bool:
        return _bare(sitemap) not in self._ignored_sitemaps

    def takes_pages_from(self, sitemap: str) -> bool:
        """Whether its pages are wanted. An index off the allow list is still read, as what it names may be on it."""
        return not self._options.sitemap_allow_list or self._sitemap_allowed(sitemap, "")


def _matcher(patterns: Sequence[str]) -> Callable[[str, str], bool]:
    match = re.compile("|".join(map(fnmatch.translate, patterns))).match
    return lambda url, written: bool(patterns and (match(url) or (written and match(written))))


def _bare(url: str) -> str:
    return re.sub(r"(?i)^(https?://)?(www\.)?", "", url)


def is_same_domain(first: str, second: str) -> bool:
    return registrable_domain(urls.hostname_of(first)) == registrable_domain(urls.hostname_of(second))
