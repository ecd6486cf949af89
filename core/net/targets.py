"""What a census asks for: a host, and as much of a URL as is known."""

from typing import Literal, NamedTuple

import ada_url

from core.net.names import to_domain

Scheme = Literal["https", "http"]
MAX_URL_LENGTH = 16 * 1024
_OWN_PORTS = {"https": 443, "http": 80}


class Target(NamedTuple):
    host: str
    scheme: Scheme | None = None  # None for HTTPS, then HTTP, then the same at `www.`
    port: int | None = None  # None for the scheme's own
    path: str = "/"  # with its query

    @property
    def authority(self) -> str:
        return self.host if self.port is None else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        return f"{self.scheme or 'https'}://{self.authority}{self.path}"

    def over(self, scheme: Scheme) -> "Target":
        """The same target with this scheme."""
        return Target(self.host, scheme, None if self.port == _OWN_PORTS[scheme] else self.port, self.path)


def from_url(url: str, base: str | None = None) -> Target:
    """The target of a URL. Raises ValueError, with the reason, for what a census cannot request."""
    try:
        parsed = ada_url.URL(url, base=base)
    except ValueError:
        raise ValueError("it is not a valid URL") from None
    if parsed.protocol not in ("http:", "https:"):
        raise ValueError("it is not an HTTP URL")
    path = parsed.pathname + parsed.search
    if len(path) > MAX_URL_LENGTH:
        raise ValueError("it is too long")
    scheme: Scheme = "https" if parsed.protocol == "https:" else "http"
    return Target(parsed.hostname, scheme, int(parsed.port) if parsed.port else None, path)


def from_text(text: str) -> Target:
    """The target of HOST, HOST:PORT or a URL as people type it. A path without a scheme means HTTPS."""
    target = from_url(text if "://" in text else f"https://{text}")
    target = target._replace(host=to_domain(target.host) or target.host)
    if "://" in text or target.path != "/":
        return target
    return Target(target.host, port=target.port or from_url(f"http://{text}").port)  # a URL drops its scheme's own port
