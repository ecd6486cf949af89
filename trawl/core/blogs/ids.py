"""The ids that history4feed gives, and the key by which Trawl knows two URLs for one post."""

import hashlib
import re
import uuid
from datetime import UTC, datetime
from itertools import product

NAMESPACE = uuid.UUID("6c6e6448-04d4-42a3-9214-4f0f7d02694e")
_TRACKING = re.compile(r"(?i)(utm_\w*|fbclid|gclid|msclkid|mc_[ce]id|_hs\w+|mkt_tok|ref_src)(=|$)|source=rss").match
_UNDATED = datetime(1970, 1, 1, tzinfo=UTC)


def feed_id(url: str) -> str:
    return str(uuid.uuid5(NAMESPACE, url))


def feed_url(written: str, address: str) -> str:
    """The URL that names a feed: as it was written if that is a whole one, or else as it is fetched."""
    return written if re.fullmatch(r"https?://\S+", written) and written.isprintable() else address


def spellings(address: str) -> list[str]:
    """The URLs that differ from `address` only in scheme, `www.`, a last slash, an index file or tracking."""
    place, mark, query = without_tracking(address).partition("?")
    bare = re.sub(r"^https?://(www\.)?|/(index\.(html?|php))?$", "", place)
    endings = ["/", "/index.html", "/index.htm", "/index.php"]
    if "/" in bare:  # a host alone is always followed by one
        endings.append("")
    forms = product(("https://", "http://"), ("", "www."), endings)
    return [f"{scheme}{www}{bare}{ending}{mark}{query}" for scheme, www, ending in forms]


def post_id(feed: str, link: str, pubdate: datetime | None) -> str:
    moment = (pubdate or _UNDATED).astimezone(UTC).replace(tzinfo=None)
    return str(uuid.uuid5(NAMESPACE, f"{feed}+{link}+{moment.isoformat(timespec='microseconds')}Z"))


def without_tracking(url: str) -> str:
    address, _, query = url.partition("?")
    pairs = query.split("&")
    if not query or not any(map(_TRACKING, pairs)):
        return url
    kept = "&".join(pair for pair in pairs if pair and not _TRACKING(pair))
    return f"{address}?{kept}" if kept else address


def post_key(feed: str, url: str) -> int:
    """A hash of a `url` from `urls.resolve` that ignores its scheme, port, `www.`, last slash and tracking."""
    url, mark, anchor = url.partition("#")  # only a post that is a section of its page has one
    address, _, query = without_tracking(url).partition("?")
    _, _, host, path = address.split("/", 3)
    host = re.sub(r"^www\.|:\d+$", "", host)
    path = re.sub(r"%[0-9a-f]{2}", lambda match: match[0].upper(), re.sub(r"(^|/)index\.html?$", "", path).rstrip("/"))
    digest = hashlib.blake2b(f"{feed}\n{host}/{path}?{query}{mark}{anchor}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)
