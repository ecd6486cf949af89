"""Where the web app listens. `up` uses this too, so it loads no web framework."""

import errno
import ipaddress
import json
import os
import socket
from contextlib import suppress
from dataclasses import asdict, dataclass

from trawl.core.errors import InputError, TrawlError
from trawl.core.files import replacing
from trawl.core.settings import Settings

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8002


@dataclass(frozen=True)
class Notice:
    """What a supervised web app leaves for `up`: where it listens, or why it does not."""

    pid: int
    url: str | None = None
    error: str | None = None
    allow_private: bool = False


def is_loopback(host: str) -> bool:
    """Whether a host is loopback, by its spelling alone: what a name resolves to is for its owner to change."""
    host = host.lower().strip("[]").removesuffix(".")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def check_exposure(settings: Settings, host: str) -> None:
    if not is_loopback(host) and not settings.api_token:
        raise InputError(
            f"the web app will not listen on '{host}', beyond loopback, without TRAWL_API_TOKEN. "
            "Set that to a long secret, such as the output of `openssl rand -hex 24`"
        )


def listen(settings: Settings, host: str, port: int, *, public: bool = False) -> socket.socket:
    try:
        found = socket.getaddrinfo(host.strip("[]") or "0.0.0.0", port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise InputError(f"--host '{host}' is not an address of this machine") from None
    family, *_, address = min(found)  # IPv4 first
    if not public:
        check_exposure(settings, str(address[0]))
    try:
        return socket.create_server(address, family=family, dualstack_ipv6=address[0] == "::")
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise TrawlError(f"port {port} on {host} is taken by another program; --port picks another") from None
        raise TrawlError(f"cannot listen on port {port} of {host}: {os.strerror(error.errno or 0)}") from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def post_notice(settings: Settings, notice: Notice) -> None:
    with suppress(OSError), replacing(settings.process_state / "web.json") as file:
        file.write(json.dumps(asdict(notice)).encode())


def read_notice(settings: Settings, pid: int | None) -> Notice | None:
    """The notice of that very process, and not one that an earlier one left."""
    try:
        notice = Notice(**json.loads((settings.process_state / "web.json").read_text()))
    except (OSError, ValueError):
        return None
    return notice if notice.pid == pid else None
