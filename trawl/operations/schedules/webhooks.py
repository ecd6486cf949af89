"""Posts a digest to a plain HTTP URL. Apprise and requests would both respell that URL, which breaks a signed one."""

import base64
import json
import os
import ssl
import string
from contextlib import closing
from urllib import request
from urllib.parse import quote, unquote_to_bytes, urlsplit

import certifi

from trawl.core.store.schedules.records import Digest


def is_webhook(address: str) -> bool:
    """Whether a POST can go to it. Raises ValueError for a malformed host or port."""
    parts = urlsplit(address)
    return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and " " not in parts.netloc


def post(address: str, digest: Digest, timeout: float) -> int:
    """Return the status of the answer. Raises OSError or HTTPException if there is none."""
    parts = urlsplit(address)
    login, _, host = parts.netloc.rpartition("@")
    headers = {"Content-Type": "application/json", "User-Agent": "Trawl"}
    if login:
        credentials = unquote_to_bytes(login if ":" in login else f"{login}:")
        headers["Authorization"] = f"Basic {base64.b64encode(credentials).decode()}"
    target = quote(address.partition(f"//{parts.netloc}")[2].partition("#")[0], safe=string.punctuation)
    url = f"{parts.scheme}://{host.encode('idna').decode()}{'' if target.startswith('/') else '/'}{target}"
    body = {"version": "1.0", "title": digest.title, "message": digest.body, "attachments": [], "type": digest.level}
    with closing(_opener().open(request.Request(url, json.dumps(body).encode(), headers), timeout=timeout)) as answer:
        return int(answer.status)


def _opener() -> request.OpenerDirector:
    """It follows no redirect, which would turn the POST into a GET without the digest."""
    trust = ssl.create_default_context()
    trust.load_verify_locations(os.environ.get("REQUESTS_CA_BUNDLE") or certifi.where())  # as Apprise's services do
    opener = request.OpenerDirector()
    for handler in (request.ProxyHandler(), request.HTTPHandler(), request.HTTPSHandler(context=trust)):
        opener.add_handler(handler)
    return opener
