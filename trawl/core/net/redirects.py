"""Where a redirect leads, and the cookies that go with it."""

from trawl.core.net.heads import Head
from trawl.values import cookies
from trawl.values.targets import Target
from trawl.values.urls import as_sent

_MAX_COOKIES = 100


def location(head: Head) -> str | None:
    """The first Location of a 3xx."""
    values = head.original("location") if 300 <= head.status < 400 else []
    return as_sent(values[0]) if values else None


class RedirectCookies:
    """The cookies of one chain of redirects. Judging one is slow, so it waits until a request could carry it."""

    def __init__(self) -> None:
        self._latest: dict[tuple[str, str], str] = {}  # values, by the host that set each and its name
        self._unread: list[tuple[Target, str]] = []
        self._jar = cookies.CookieJar()

    @property
    def state(self) -> int:
        """A hash that differs whenever a cookie has been set to something new."""
        return hash(frozenset(self._latest.items()))

    def take(self, source: Target, head: Head) -> None:
        lines = [line.decode("latin-1") for line in head.original("set-cookie")[:_MAX_COOKIES]]
        self._latest |= {(source.host, name): value for name, value in map(cookies.name_and_value, lines)}
        self._unread += [(source, line) for line in lines]

    def header(self, target: Target) -> str:
        unread, self._unread = self._unread, []
        for source, line in unread:
            if source.host != target.host and "domain" not in line.lower():
                self._unread.append((source, line))
            elif cookie := cookies.parse(line, source.url):
                self._jar.put(cookie)
        return cookies.to_header(self._jar.for_url(target.url))
