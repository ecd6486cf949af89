"""What a command leaves alone: the entries of --exclude-file, and the fleet's opt-outs."""

from contextlib import closing
from pathlib import Path

from pymongo.errors import PyMongoError

from trawl.core.errors import TrawlError
from trawl.core.files import replacing
from trawl.core.settings import Settings
from trawl.core.store import optouts
from trawl.core.store.connections import Store
from trawl.operations.messages import say
from trawl.producer.inputs.domain_list import read_exclusions
from trawl.producer.inputs.streams import label


def exclusions_in(path: str | None) -> tuple[str, ...]:
    found = read_exclusions(path) if path else ()
    if path and not found:
        say(f"Warning: {label(path)} is empty, so it excludes nothing")
    return found


def fleet_optouts(settings: Settings) -> list[str]:
    """The opt-outs, for a command that starts no server."""
    if not settings.external_mongo:
        return _copy(settings).read_text().split() if _copy(settings).exists() else []
    try:
        with closing(Store(settings)) as store:
            return optouts.entries(store)
    except PyMongoError:
        raise TrawlError(
            "the database does not answer, so the fleet's opt-outs are not known. "
            "Unset TRAWL_MONGO_URL to work apart from the fleet"
        ) from None


def keep_copy(store: Store) -> None:
    """Write the opt-outs of Trawl's own MongoDB beside it, for when that is not running."""
    if not store.settings.external_mongo:
        with replacing(_copy(store.settings)) as file:
            file.write("\n".join(optouts.entries(store)).encode())


def _copy(settings: Settings) -> Path:
    return settings.home / "optouts.copy"
