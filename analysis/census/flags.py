"""The flags that several readers of a census share."""

from pathlib import Path

from trawl.core.jobs.flags import File, Flag

REFRESH = Flag("--refresh", "Make a census's summary again, even if it seems fresh.", type=bool, terminal=True)
FINGERPRINTS = Flag(
    "--fingerprints",
    "Also use these rules for technologies: a file or folder in Wappalyzer's format.",
    "PATH",
    repeated=True,
    file=File.READ,
    parse=lambda texts: tuple(map(Path, texts)),
)
