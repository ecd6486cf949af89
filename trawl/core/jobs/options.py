"""A run's options: made from the command line, stored with the run, and followed by every worker.

A field that is made by `option()` is also a flag of the job's command. A subclass may give it another default.
"""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from functools import cache
from inspect import get_annotations
from typing import Any, NamedTuple, Self

from trawl.core.jobs import parsing
from trawl.core.version import VERSION

DEFAULT_AGENT = f"Mozilla/5.0 (compatible; Trawl/{VERSION})"


class Flag(NamedTuple):
    """How an option is typed. Its annotation says the rest: a bool is a switch, and a tuple may be repeated."""

    default: Any
    help: str
    metavar: str | None = None
    within: tuple[float, float] | None = None  # the range of a number
    min_open: bool = False  # whether the start of that range is itself refused
    choices: tuple[str, ...] = ()
    spelling: str | None = None  # by default, per_host is --per-host
    repeated: bool = False
    parse: Callable[[Any], Any] | None = None  # also reads a default that is text; refuses by raising ValueError


def option(default: Any, help_text: str, metavar: str | None = None, **details: Any) -> Any:
    """Declare a field that has a flag. `details` are the other fields of Flag."""
    flag = Flag(default, help_text, metavar, **details)
    value = flag.parse(default) if flag.parse and isinstance(default, str) else default
    return field(default=value, metadata={"flag": flag})


@dataclass(frozen=True, kw_only=True)
class Options:
    """What all kinds of job share. A file is held by its content."""

    timeout: float = option(
        10, "For one request, from the connect to the end of the head.", "SECONDS", within=(0, 600), min_open=True
    )
    retries: int = option(
        1, "After a timeout, a reset, a DNS error, a 429, or a 503 with Retry-After.", "N", within=(0, 10)
    )
    agent: str = option(DEFAULT_AGENT, "The User-Agent header.", parse=parsing.to_agent)
    ca_pem: str | None = option(None, "Certificates to trust beside the default roots.", spelling="--ca-file")
    resolver: str | None = option(
        None,
        "In place of each machine's own. Repeat it to spread lookups.",
        "IP[:PORT]",
        repeated=True,
        parse=parsing.to_resolvers,
    )
    allow_private: bool = option(False, "Also connect to loopback and private addresses.")
    # The options that the user gave, if that is known. It tells a typed default from none, and is not stored.
    typed: frozenset[str] = field(default=frozenset(), compare=False, repr=False)

    @classmethod
    @cache
    def flags(cls) -> dict[str, Flag]:
        """The flag of each option that has one, with this class's default. Its own come before those of its base."""
        found: dict[str, Flag] = {}
        final = {each.name: each for each in fields(cls)}
        for owner in filter(is_dataclass, cls.__mro__):
            for each in fields(owner):
                if each.name in get_annotations(owner) and (flag := each.metadata.get("flag")):
                    last = final[each.name]
                    found.setdefault(each.name, flag if last is each else flag._replace(default=last.default))
        return found

    def to_document(self) -> dict[str, Any]:
        stored = {name: value for name, value in asdict(self).items() if name != "typed"}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in stored.items()}

    def is_given(self, name: str) -> bool:
        """Whether the user chose this option's value."""
        return name in self.typed or getattr(self, name) != getattr(type(self), name)

    @classmethod
    def spelling(cls, name: str) -> str:
        """An option's flag, as it is typed."""
        flag = cls.flags().get(name)
        return (flag and flag.spelling) or f"--{name.replace('_', '-')}"

    @classmethod
    def from_document(cls, document: Mapping[str, Any]) -> Self:
        """Read stored options. Those that a release added later take their defaults."""
        known: dict[str, Any] = {f.name: document[f.name] for f in fields(cls) if f.name in document}
        for name, value in known.items():
            if isinstance(value, list):
                known[name] = tuple(value)
        return cls(**known)


@dataclass(frozen=True, kw_only=True)
class ListOptions(Options):
    """For a job that visits each domain of a list."""

    batch_size: int | None = option(None, "By default, 500 rising to 5,000.", "N", within=(1, 20_000))
    rate: float | None = option(None, "Domains a second, across the fleet.", "N", within=(0.01, 1e7))
    concurrency: int = option(1000, "Domains at work, each worker.", "N", within=(1, 10_000))
