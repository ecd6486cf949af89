"""What a user gives to be let in, --header and `user:password@`, and which requests carry it.

It goes only to the sites that it is for, and only over verified TLS, unless the user typed `http://`. The site crawler
makes no request over other TLS; a census does, and looks at each handshake first.
"""

import re
from base64 import b64encode
from collections.abc import Iterable, Mapping
from urllib.parse import unquote_to_bytes

from trawl.core.jobs.site_options import SiteOptions
from trawl.values import urls

_LOGIN = re.compile(
    r"""([\s<"'\u201c\ufeff\u200b]*(?:https?:/+|//)?+)(?!mailto:)([^/?#]*)@(.*)""", re.I | re.S
).fullmatch


def split_login(text: str) -> tuple[str, str | None]:
    """A typed URL without its `user:password@`, and the Authorization header that says the same."""
    if not (found := _LOGIN(text)):
        return text, None
    user, _, password = found[2].encode(errors="surrogateescape").partition(b":")
    token = b64encode(unquote_to_bytes(user + b":" + password)).decode()
    return found[1] + found[3], f"Basic {token}" if user or password else None


def home_of(url: str) -> str:
    return f"{urls.origin_of(url)}/"


def may_receive_credentials(url: str, homes: Iterable[str]) -> bool:
    """Whether a URL is on one of these sites, with or without `www.`, and not in the clear if that site is HTTPS."""
    return any(
        urls.is_same_site(home, url) and (url.startswith("https:") or home.startswith("http:")) for home in homes
    )


def why_not(url: str, home: str) -> str:
    """Why a URL on the host of `home` may not receive its credentials."""
    if url.startswith("http:") and home.startswith("https:"):
        return "it is not HTTPS, and was not given as http://"
    return "it is not on the port that was given"


def why_withheld(url: str, options: SiteOptions) -> str | None:
    """Why a URL on one of the user's own hosts gets no credentials. Other hosts are not expected to."""
    homes = [home for home, _ in options.logins] + list(options.homes if options.headers else ())
    own = [home for home in homes if _on_same_host(url, home)]
    return why_not(url, own[0]) if own and not may_receive_credentials(url, own) else None


def _on_same_host(url: str, other: str) -> bool:
    return urls.hostname_of(url).removeprefix("www.") == urls.hostname_of(other).removeprefix("www.")


def credentials_for(url: str, options: SiteOptions) -> dict[str, str]:
    """The user's headers for a request. Ask again for each redirect, and for all that a page loads."""
    logins = [(home != home_of(url), login) for home, login in options.logins if may_receive_credentials(url, [home])]
    pairs = [("Authorization", min(logins)[1])] if logins else []
    if options.headers and may_receive_credentials(url, options.homes):
        pairs += [(name, value) for name, value in options.headers]
    return dict({name.lower(): (name, value) for name, value in pairs}.values())


def visitor_headers(url: str, options: SiteOptions, own: Mapping[str, str], cookies: str) -> dict[str, str]:
    """A request's `own` headers, over the user's, with the jar's `cookies`. A cookie that the user gave stands."""
    merged = {name.lower(): (name, value) for name, value in (*credentials_for(url, options).items(), *own.items())}
    if cookies:
        given = [pair.strip() for pair in merged.get("cookie", ("", ""))[1].split(";") if pair.strip()]
        names = {pair.partition("=")[0] for pair in given}
        kept = (
            cookies.encode("latin-1").decode(errors="surrogateescape").split("; ")
        )  # so that the bytes come out again
        merged["cookie"] = (
            "Cookie",
            "; ".join([*given, *(pair for pair in kept if pair.partition("=")[0] not in names)]),
        )
    return dict(merged.values())
