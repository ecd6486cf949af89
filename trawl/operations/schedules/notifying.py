"""Delivers digests through Apprise. An address is a secret, so it is only ever named by its place and its service."""

import logging
import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from core.errors import InputError
from core.store.connections import Store
from core.store.schedules import leases
from core.store.schedules.leases import Lease
from core.store.schedules.records import Digest, Schedule

if TYPE_CHECKING:
    from apprise import NotifyBase

log = logging.getLogger(__name__)

MAX_ADDRESSES = 20
MAX_SECONDS = 60  # for one delivery
FIRST_WAIT, MAX_WAIT = timedelta(seconds=5), timedelta(hours=1)
_STATUS = re.compile(r"error=(\d{3})\b").search  # the one part of Apprise's messages that cannot hold the address
_EXAMPLES = "https://example.com/hook, a Slack webhook's URL, or mailtos://USER:PASSWORD@example.com?to=ADDRESS"


def check_addresses(typed: Sequence[str]) -> list[str]:
    """The addresses, each once. Raises InputError for one that nothing could be sent to."""
    addresses = list(dict.fromkeys(each.strip() for each in typed))
    if len(addresses) > MAX_ADDRESSES:
        raise InputError(f"a schedule can notify at most {MAX_ADDRESSES} addresses")
    for place, address in enumerate(addresses, 1):
        if not address.isprintable() or _service(address) is None:
            raise InputError(f"--notify number {place} is no address that Trawl can send to. Give {_EXAMPLES}")
    return addresses


def deliver(store: Store, lease: Lease, schedule: Schedule, now: datetime) -> None:
    """Send each digest that is due to the addresses that lack it. One that fails is tried again later, for ever."""
    failed: dict[str, str] = {}  # so that an address that is down costs one timeout
    for digest in schedule.outbox:
        if digest.retry_at > now:
            continue
        lacking = [address for address in schedule.notify if address not in digest.delivered]
        for address in lacking:
            if address in failed:
                continue
            if cause := _send(address, digest):
                failed[address] = f"address {schedule.notify.index(address) + 1}, {cause}"
                log.warning("schedule %s: not delivered to %s", schedule.name, failed[address])
            else:
                leases.note_delivered(store, lease, digest, address)
        if errors := [failed[address] for address in lacking if address in failed]:
            wait = min(MAX_WAIT, FIRST_WAIT * 2 ** min(digest.attempts, 20))
            leases.postpone(store, lease, digest, errors, store.now() + wait)
        else:
            leases.drop_digest(store, lease, digest)


def _send(address: str, digest: Digest) -> str | None:
    """Send a digest, and return why that failed, if it did."""
    from apprise import Apprise, NotifyFormat, NotifyType

    service = _service(address)
    if service is None:
        return "this machine's Apprise cannot use it"
    with Apprise(service).notify(
        digest.body,
        digest.title,
        NotifyType(digest.level),
        NotifyFormat.TEXT,
        timeout=MAX_SECONDS,
        log_level=logging.WARNING,
    ) as result:
        if result:
            return None
        statuses = [found[1] for entry in result.logs() if (found := _STATUS(entry.message))]
    name = str(service.service_name).replace("JSON", "webhook")
    return f"{name}: it answered {statuses[-1]}" if statuses else f"{name}: it could not be reached, or refused"


def _service(address: str) -> "NotifyBase | None":
    from apprise import Apprise, AppriseAsset

    logging.getLogger("apprise").propagate = False  # its messages quote addresses
    # A redirect would turn the POST into a GET without the digest, and could lead anywhere.
    asset = AppriseAsset(app_id="Trawl", app_desc="Trawl", app_url="", image_url_mask="", http_redirects=False)
    try:
        return Apprise.instantiate(address, asset) or Apprise.instantiate(_as_webhook(address), asset)
    except ValueError:
        return None


def _as_webhook(address: str) -> str:
    """Apprise's spelling of a POST of JSON to an HTTP URL. To it, a query's names are options, unless after `-`."""
    parts = urlsplit(address)
    scheme = {"http": "json", "https": "jsons"}.get(parts.scheme, parts.scheme)
    query = "&".join(f"-{pair}" for pair in parts.query.split("&") if pair)
    return parts._replace(scheme=scheme, query=query, fragment="").geturl() if scheme != parts.scheme else address
