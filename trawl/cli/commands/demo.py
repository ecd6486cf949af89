"""`trawl demo`."""

import click

from trawl.cli import cli
from trawl.cli.messages import say
from trawl.cli.session import connected
from trawl.demo.tour import run_tour


@click.command()
def demo() -> None:
    """Run every job, on the real fleet, against a made-up web on this machine.

    No request leaves the machine. The runs are named demo-census and so on, and stay for you to explore.
    """
    with connected(redis=True) as session:
        run_tour(session, say, lambda words: cli.main(words, prog_name="trawl", standalone_mode=False))
