"""The flags that commands share, so that each means the same everywhere."""

import ipaddress
import math
import ssl
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, TypeVar

import click

from core.jobs.options import DEFAULT_AGENT
from core.store.runs import check_name
from core.text import printable
from trawl.cli.completion import run_names

F = TypeVar("F", bound=Callable[..., Any])
MAX_CA_FILE_BYTES = 2 * 2**20


@dataclass(frozen=True)
class Launch:
    """How a job command behaves on this machine. None of it is stored with the run."""

    name: str | None = None
    fresh: bool = False
    workers: int | None = None
    detach: bool = False

    @classmethod
    def take_from(cls, flags: dict[str, Any]) -> "Launch":
        """What is left in `flags` are the run's options."""
        return cls(**{field.name: flags.pop(field.name) for field in fields(cls)})


class Number(click.FloatRange):
    """FloatRange lets `nan` through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number: float = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


TIMEOUT = Number(0, 600, min_open=True)
RATE = Number(0.01, 1e7)


def checked(convert: Callable[[Any], Any]) -> Callable[[click.Context, click.Parameter, Any], Any]:
    """A callback that converts a value when there is one. `convert` refuses by raising ValueError."""

    def callback(_context: click.Context, _parameter: click.Parameter, value: Any) -> Any:
        try:
            return None if value is None else convert(value)
        except ValueError as error:
            raise click.BadParameter(printable(str(error))) from None

    return callback


def together(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def to_resolvers(texts: tuple[str, ...]) -> str | None:
    """The values of a repeated --resolver, as the one text that a run stores."""
    return ",".join(dict.fromkeys(to_resolver(each) for text in texts for each in text.split(","))) or None


def resolver_option(help_text: str) -> Callable[[F], F]:
    return click.option(
        "--resolver",
        metavar="IP[:PORT]",
        multiple=True,
        callback=checked(to_resolvers),
        help=f"{help_text} Repeat it to spread lookups.",
    )


def to_resolver(text: str) -> str:
    host, port = text.strip(), "53"
    if host.count(":") == 1 or "]:" in host:
        host, _, port = host.rpartition(":")
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        raise ValueError(f"'{text}' is not IP[:PORT], as in 127.0.0.1:5353 or [::1]:53") from None
    if not (port.isascii() and port.isdigit() and 0 < int(port) < 65536):
        raise ValueError(f"'{port}' is not a port")
    return f"{address}:{int(port)}" if address.version == 4 else f"[{address}]:{int(port)}"


def to_agent(text: str) -> str:
    if not text.strip() or not text.isprintable() or len(text) > 1000:
        raise ValueError("it must be one line of up to 1,000 printable characters")
    return text.strip()


def read_certificates(path: Path) -> str:
    """PEM, in any encoding that an editor saves, or one certificate in DER."""
    from core.net.ca import certificates

    with path.open("rb") as file:
        data = file.read(MAX_CA_FILE_BYTES + 1)
    if len(data) > MAX_CA_FILE_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_CA_FILE_BYTES >> 20} MiB")
    pem = "".join(dict.fromkeys(certificates(data.replace(b"\0", b"").decode("latin-1"))))
    pem = pem or ssl.DER_cert_to_PEM_cert(data)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except ssl.SSLError:
        raise ValueError(f"{path} holds no readable certificate (-----BEGIN CERTIFICATE-----)") from None
    return pem


def launching() -> Callable[[F], F]:
    """The flags of Launch."""
    return together(
        click.option(
            "--name",
            metavar="RUN",
            callback=checked(check_name),
            shell_complete=run_names,
            help="By default, derived from the input.",
        ),
        click.option("--fresh", is_flag=True, help="Delete the run of that name, and start again."),
        click.option(
            "--workers", type=click.IntRange(0, 256), metavar="N", help="Workers to start here, if none is alive."
        ),
        click.option("--detach", is_flag=True, help="Enqueue the work and return. Starts no workers."),
    )


def fetching(agent: str = DEFAULT_AGENT) -> Callable[[F], F]:
    """The flags of core.jobs.options.Options."""
    return together(
        click.option(
            "--timeout",
            type=TIMEOUT,
            default=10,
            metavar="SECONDS",
            help="For one request, from the connect to the end of the head.",
        ),
        click.option(
            "--retries",
            type=click.IntRange(0, 10),
            default=1,
            metavar="N",
            help="After a timeout, a reset, a DNS error, a 429, or a 503 with Retry-After.",
        ),
        click.option("--agent", default=agent, callback=checked(to_agent), help="The User-Agent header."),
        click.option(
            "--ca-file",
            "ca_pem",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            callback=checked(read_certificates),
            help="Certificates to trust beside the default roots.",
        ),
        resolver_option("In place of each machine's own."),
        click.option("--allow-private", is_flag=True, help="Also connect to loopback and private addresses."),
    )


def probing() -> Callable[[F], F]:
    """How `census` and `head` ask a domain."""
    port = click.IntRange(1, 65535)
    return together(
        click.option(
            "--method",
            type=click.Choice(["get", "head"], case_sensitive=False),
            default="get",
            help="HEAD falls back to GET. No body is read either way.",
        ),
        click.option(
            "--www/--no-www", default=True, help="Try www. when a name has no address or takes no connection."
        ),
        click.option("--https-port", type=port, default=443, metavar="PORT", help="Where a URL names none."),
        click.option("--http-port", type=port, default=80, metavar="PORT", help="Where a URL names none."),
    )


def serving() -> Callable[[F], F]:
    """How `serve` and `up` offer the web app."""
    from trawl.web.address import DEFAULT_HOST, DEFAULT_PORT

    return together(
        click.option(
            "--host",
            default=DEFAULT_HOST,
            envvar="TRAWL_WEB_HOST",
            show_envvar=True,
            metavar="ADDRESS",
            help="Beyond loopback, set TRAWL_API_TOKEN.",
        ),
        click.option(
            "--port",
            type=click.IntRange(0, 65535),
            default=DEFAULT_PORT,
            envvar="TRAWL_WEB_PORT",
            show_envvar=True,
            metavar="PORT",
            help="0 for any free one.",
        ),
        click.option(
            "--allow-private", is_flag=True, help="Let URLs that arrive through the API lead to private addresses."
        ),
    )
