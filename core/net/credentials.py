"""What a user gives to be let in, --header and `user:password@`, and which requests carry it."""

import re
from base64 import b64encode
from collections.abc import Iterable, Mapping
from urllib.parse import unquote_to_bytes

from core.jobs.site_options import SiteOptions
from core.net import urls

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
