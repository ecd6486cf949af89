"""`--fingerprints`, for the commands and analyses that take it."""

from pathlib import Path

import click

FINGERPRINTS = click.Option(
    ["--fingerprints"],
    type=click.Path(path_type=Path, readable=False),
    multiple=True,
    metavar="PATH",
    help="Also use these rules for technologies: a file or folder in Wappalyzer's format.",
)
