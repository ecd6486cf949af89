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


class Cookies:
    """The cookies of one chain of redirects. Parsing is slow, so it waits until a request could carry them."""

    def __init__(self) -> None:
        self._latest: dict[tuple[str, bytes], bytes] = {}  # by the host that set it, and its name
        self._unread: list[tuple[Target, bytes]] = []
        self._jar = cookies.CookieJar()

    @property
    def state(self) -> int:
        """Differs whenever a cookie has been set to something new."""
        return hash(frozenset(self._latest.items()))

    def take(self, source: Target, head: Head) -> None:
        values = head.original("set-cookie")[:_MAX_COOKIES]
        pairs = (value.partition(b";")[0].partition(b"=") for value in values)
        self._latest |= {(source.host, name.strip()): content for name, _, content in pairs}
        self._unread += [(source, value) for value in values]

    def header(self, target: Target) -> str:
        unread, self._unread = self._unread, []
        for source, value in unread:
            if source.host == target.host or b"domain" in value.lower():
                if cookie := cookies.parse(value.decode("latin-1"), source.url):
                    self._jar.put(cookie)
            else:
                self._unread.append((source, value))
        return cookies.to_header(self._jar.for_url(target.url))
