"""Checks of this machine's own limits."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile

from trawl.core.jobs.census import CensusOptions
from trawl.core.processes import SPARE_DESCRIPTORS
from trawl.core.store.space import RESERVE
from trawl.doctor import Diagnosis

ROOMY = 5 * 2**30
MIN_MONGODB_DESCRIPTORS = 1024
CLOCK_TOLERANCE = 30  # seconds
# Linux remembers a closed connection for two minutes, so this is about a thousand domains a second.
TRACKED_ENOUGH = 2**17
NETFILTER = Path("/proc/sys/net/netfilter")


def descriptors(limit: int) -> Diagnosis:
    wanted = CensusOptions.concurrency + SPARE_DESCRIPTORS
    if limit >= wanted:
        return Diagnosis("descriptors", "ok", f"a worker may open {limit:,}")
    return Diagnosis(
        "descriptors",
        "warning",
        f"a worker may open only {limit:,}, and needs {wanted:,} to work at full speed",
        "Raise the hard limit to 65536: `nofile` in /etc/security/limits.conf, LimitNOFILE= under systemd, "
        "or --ulimit nofile= under Docker.",
    )


def mongodb_descriptors(used: int, limit: int, *, own: bool) -> Diagnosis:
    message = f"it uses about {used:,} of its {limit:,} descriptors, for files and connections"
    if limit >= MIN_MONGODB_DESCRIPTORS and used < 0.8 * limit:
        return Diagnosis("MongoDB", "ok", message)
    where = "for this user, and then run `trawl down` and `trawl up`" if own else "where mongod is started"
    advice = f"Raise the limit on open files to 64000 {where}. `trawl delete` of old runs frees some too."
    return Diagnosis("MongoDB", "warning", f"{message}, and aborts when they run out", advice)


def folder(path: Path, variable: str) -> Diagnosis:
    """Check a folder that Trawl writes to, and that `variable` can move."""
    existing = next(each for each in (path, *path.parents) if each.exists())
    try:
        with TemporaryFile(dir=existing):
            return room(shutil.disk_usage(existing).free, f"for {path}")
    except OSError as error:
        advice = f"Mend that, or set {variable} to another folder."
        return Diagnosis("disk", "failed", f"cannot write to {existing}: {error.strerror}", advice)


def room(free: int, where: str) -> Diagnosis:
    message = f"{free / 2**30:,.1f} GB free {where}"
    advice = "Make room: enlarge the disk, or `trawl export` and then `trawl delete` old runs."
    if free < RESERVE:
        return Diagnosis("disk", "failed", f"{message}; work waits while under {RESERVE >> 20} MB are free", advice)
    if free < ROOMY:
        return Diagnosis("disk", "warning", f"{message}, which a large run can fill", advice)
    return Diagnosis("disk", "ok", message)


def clock(ahead: float, server: str) -> Diagnosis:
    if abs(ahead) <= CLOCK_TOLERANCE:
        return Diagnosis("clock", "ok", f"{abs(ahead):.1f} s from {server}'s")
    return Diagnosis(
        "clock",
        "warning",
        f"this machine is {abs(ahead):,.0f} s {'ahead of' if ahead > 0 else 'behind'} {server}. "
        "Leases are safe, but the times in records and the verdicts on certificates are not",
        "Turn on time synchronisation on both machines: `timedatectl set-ntp true`.",
    )


def connection_tracking(netfilter: Path = NETFILTER) -> Iterator[Diagnosis]:
    """Check the firewall's table of tracked connections, if there is one."""
    try:
        used, most = (int((netfilter / f"nf_conntrack_{name}").read_text()) for name in ("count", "max"))
    except (OSError, ValueError):
        return
    message = f"tracks {used:,} of at most {most:,} connections"
    if used and (most < TRACKED_ENOUGH or used > 0.8 * most):
        advice = f"Raise the limit: `sysctl -w net.netfilter.nf_conntrack_max={max(2**20, 2 * most)}`."
        yield Diagnosis(
            "firewall", "warning", f"{message}; past that it drops packets, and live sites time out", advice
        )
    elif used:
        yield Diagnosis("firewall", "ok", message)
