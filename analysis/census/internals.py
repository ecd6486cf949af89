"""Private addresses, host names and file paths that headers give away."""

import ipaddress
import re
from collections.abc import Iterator

from trawl.analysis import masking
from trawl.analysis.base import Column, script
from trawl.analysis.census.detector import Finds
from trawl.analysis.census.summary.lines import Line
from trawl.analysis.lexicon import fits, pattern
from trawl.core.store.connections import Document


def leaks(name: str, text: str) -> Iterator[tuple[str, str]]:
    hosts = pattern("finds.internals.machine").findall(text) if fits("finds.internals.machine_names", name) else []
    yield from (("host", host) for host in hosts if not pattern("finds.internals.no_machine").search(host))
    if not pattern("finds.internals.hint").search(text):
        return
    addresses = pattern("finds.internals.address6").findall(text)
    if not fits("finds.internals.version_names", name):  # 10.0.3.1 is also a version
        addresses += pattern("finds.internals.address").findall(text)
        addresses += [found.replace("-", ".") for found in pattern("finds.internals.dashed_address").findall(text)]
    if (cookie := pattern("finds.internals.big_ip").match(text)) and int(cookie[1]) < 2**32:
        addresses += pattern("finds.internals.address").findall(
            ".".join(map(str, int(cookie[1]).to_bytes(4, "little")))
        )
    yield from (("address", address) for address in addresses if _is_address(address))
    for loopback in pattern("finds.internals.loopback").findall(text):
        yield "address" if _is_address(loopback) else "host", loopback
    yield from (("host", found[0]) for found in pattern("finds.internals.host").finditer(text) if _is_host(name, found))
    for path in pattern("finds.internals.path").findall(text):
        if (
            not fits("finds.internals.url_names", name)
            or not path.startswith("/")
            or path.startswith(("/var/", "/usr/"))
        ):
            yield "path", path


def _is_host(name: str, found: re.Match[str]) -> bool:
    """Whether a dotted name is a host's.

    Fields and settings have dotted names too, so two plain words need something that marks them as a host.
    """
    host, before = found[0], found.string[max(0, found.start() - 8) : found.start()].lower()
    if host.lower() == "localhost.localdomain":
        return False
    if host.count(".") > 1 or any(map(str.isdigit, host)) or before.endswith(("//", "domain=", "@", "host=")):
        return True
    return "cookie" not in name and (host.islower() or fits("finds.internals.machine_names", name))


def _is_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True


class Internals(Finds):
    question = "Which private addresses, host names and paths leak?"
    part = "internals"
    details = (Column("kind"), Column("found", "code"))

    def hint(self) -> str:
        return pattern("finds.internals.hint").pattern

    def detect(self, line: Line) -> Iterator[Document]:
        # A cookie's value is masked as a possible session, and that is where load balancers put an address.
        text = line.raw if line.name == "set-cookie" else line.value
        for kind, found in dict.fromkeys(leaks(line.name, text)):
            yield {"kind": kind, "found": masking.mask(found)}


ANALYSIS = Internals("internals")

if __name__ == "__main__":
    script(ANALYSIS)
