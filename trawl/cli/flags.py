"""Makes click's flags from the options in trawl.core.jobs, and holds the other flags that commands share."""

import math
import ssl
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import click

from trawl.cli.completion import run_names
from trawl.core.jobs.census import CensusOptions
from trawl.core.jobs.options import DEFAULT_AGENT, Flag, ListOptions, Options
from trawl.core.store import series
from trawl.core.store.runs import check_name
from trawl.core.text import printable

F = TypeVar("F", bound=Callable[..., Any])
MAX_CA_FILE_BYTES = 2 * 2**20
INPUT_FILE = click.Path(allow_dash=True, readable=False)  # a schedule stores the file of each click.Path
HIDE_STRAY_WORDS = {"allow_extra_args": True}


@dataclass(frozen=True)
class Launch:
    """Which run a job command is for, and how it behaves on this machine. None of it is among the run's options."""

    name: str | None = None
    fresh: bool = False
    workers: int | None = None
    detach: bool = False
    series: str | None = None

    @classmethod
    def take_from(cls, flags: dict[str, Any]) -> "Launch":
        """Remove these from a command's flags. What is left are the run's options."""
        launch = cls(**{field.name: flags.pop(field.name) for field in fields(cls)})
        refuse_name_in_series(launch.name, launch.series)
        return launch


def refuse_name_in_series(name: str | None, series: str | None) -> None:
    if name and series:
        raise click.UsageError("--series names each run by its time, so it cannot go with --name.")


class Number(click.FloatRange):
    """A finite number in a range. FloatRange lets `nan` through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number: float = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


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


def read_certificates(path: Path) -> str:
    """PEM, in any encoding that an editor saves, or one certificate in DER."""
    from trawl.core.net.ca import certificates
    from trawl.core.parse.file_encoding import encoding_of

    with path.open("rb") as file:
        data = file.read(MAX_CA_FILE_BYTES + 1)
    if len(data) > MAX_CA_FILE_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_CA_FILE_BYTES >> 20} MiB")
    pem = "".join(dict.fromkeys(certificates(data.decode(encoding_of(data), "replace"))))
    pem = pem or ssl.DER_cert_to_PEM_cert(data)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except ssl.SSLError:
        raise ValueError(f"{path} holds no readable certificate (-----BEGIN CERTIFICATE-----)") from None
    return pem


def flag(options: type[Options], name: str, **overrides: Any) -> Callable[[F], F]:
    """The flag of one option, as it is declared. `overrides` are further arguments of click.option, or `spelling`."""
    declared, annotation = options.flags()[name], get_type_hints(options)[name]
    spelling = overrides.pop("spelling", options.spelling(name))
    given: dict[str, Any] = {"help": declared.help, "metavar": declared.metavar}
    if declared.default not in (None, ()):
        given["default"] = declared.default
    if declared.parse:
        given["callback"] = checked(declared.parse)
    if annotation is bool:
        given["is_flag"] = True
        spelling += f"/--no-{spelling[2:]}" if declared.default else ""
    elif name == "ca_pem":
        given |= {
            "type": click.Path(exists=True, dir_okay=False, path_type=Path),
            "callback": checked(read_certificates),
        }
    else:
        given["multiple"] = declared.repeated or get_origin(annotation) is tuple
        given["type"] = _type_of(declared, {annotation, *get_args(annotation)})
        if annotation == tuple[str, ...]:  # an empty pattern, as from a variable that is not set, would match anything
            given.setdefault("callback", checked(lambda texts: tuple(filter(None, texts))))
    return click.option(spelling, name, **given | overrides)


def _type_of(declared: Flag, types: set[Any]) -> Any:
    if declared.choices:
        return click.Choice(declared.choices, case_sensitive=False)
    if declared.parse or not types & {int, float}:
        return str
    limits: tuple[Any, Any] = declared.within or (None, None)
    return (Number if float in types else click.IntRange)(*limits, min_open=declared.min_open)


def several(options: type[Options], *names: str, **defaults: Any) -> Callable[[F], F]:
    """The flags of the named options, or of all. `defaults` replace the declared ones."""
    overrides = {name: {"default": default} for name, default in defaults.items()}
    return together(*(flag(options, name, **overrides.get(name, {})) for name in names or options.flags()))


RATE = _type_of(ListOptions.flags()["rate"], {float})
SERIES = click.option(
    "--series",
    metavar="NAME",
    callback=checked(series.check_name),
    shell_complete=run_names,
    help="Make a new run each time, named NAME@TIME, and keep the earlier ones.",
)
LAUNCH_FLAGS = (
    click.option(
        "--name",
        metavar="RUN",
        callback=checked(check_name),
        shell_complete=run_names,
        help="By default, derived from the input.",
    ),
    SERIES,
    click.option("--fresh", is_flag=True, help="Delete the run of that name, and start again."),
    click.option(
        "--workers", type=click.IntRange(0, 256), metavar="N", help="Workers to start here, if none is alive."
    ),
    click.option("--detach", is_flag=True, help="Enqueue the work and return. Starts no workers."),
)


def refuse_stray_words(argument: str) -> None:
    """For a command with HIDE_STRAY_WORDS. Click would quote them, and they are often the rest of a --header."""
    if click.get_current_context().args:
        raise click.UsageError(f"Some words belong to no flag. Give one {argument}, and quote a value with spaces.")


def launching() -> Callable[[F], F]:
    """The flags of Launch."""
    return together(*LAUNCH_FLAGS)


def fetching(agent: str = DEFAULT_AGENT) -> Callable[[F], F]:
    """The flags that all kinds of job share."""
    return several(Options, agent=agent)


def probing() -> Callable[[F], F]:
    """The flags that say how a census asks one domain."""
    return several(
        CensusOptions,
        "ports",
        "paths",
        "headers",
        "page",
        "check_http",
        "check_cors",
        "method",
        "www",
        "https_port",
        "http_port",
    )


def serving() -> Callable[[F], F]:
    """How `serve` and `up` offer the web app."""
    from trawl.deploy.web_address import DEFAULT_HOST, DEFAULT_PORT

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
