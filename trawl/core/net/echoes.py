"""Keeps the user's secrets out of what is stored, where a site repeats them."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

MASK = "********"
MIN_SECRET_LENGTH = 6
# What these hold is no secret, and how a site echoes it may be the very thing that a census is for.
is_harmless = re.compile(
    r"(accept(-\w+)?|sec-(ch|fetch)-.*|sec-gpc|if-.*|user-agent|origin|referer|host|from|cache-control|pragma|connection"
    r"|range|upgrade(-insecure-requests)?|dnt|save-data|x-requested-with|x-forwarded-(for|host|proto))$"
).match
_LOOKS_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{8,}|\S{20,}").fullmatch


def secrets_in(headers: Iterable[Sequence[str]]) -> list[str]:
    """Each value that may be a secret, with its parts and their spelling in a URL. The longest come first."""
    found: set[str] = set()
    for name, value in headers:
        if name.lower() == "cookie":
            found.update(pair.partition("=")[2].strip(' "') for pair in value.split(";"))
        elif name.lower().endswith("authorization"):
            found.add(value.split(" ", 1)[-1].strip())
        elif not is_harmless(name.lower()):
            found.update((value, *value.split(", ")))
    long_enough = [secret for secret in found if len(secret) >= MIN_SECRET_LENGTH]
    return sorted({form for each in long_enough for form in (each, quote(each, safe=""))}, key=len, reverse=True)


class Echoes:
    """Hides secrets in a site's pages. Each has a mask of its own, so that a link that holds one can be followed."""

    def __init__(self, headers: Iterable[Sequence[str]], seeds: Sequence[str]) -> None:
        # A cookie such as `lang=english` is no reason to blot that word out of every page.
        secrets = [each for each in secrets_in(headers) if _LOOKS_RANDOM(each) and each not in " ".join(seeds)]
        self._masks = {secret: f"{MASK}{number:02}" for number, secret in enumerate(secrets)}

    def __bool__(self) -> bool:
        return bool(self._masks)

    def hide(self, text: str) -> str:
        for secret, mask in self._masks.items():
            text = text.replace(secret, mask)
        return text

    def restore(self, url: str) -> str:
        for secret, mask in self._masks.items():
            url = url.replace(mask, secret)
        return url
