"""`trawl demo`."""

import click

from trawl.demo.tour import run_tour


@click.command()
def demo() -> None:
    """Run every job, on the real fleet, against a made-up web on this machine.

    No request leaves the machine. The runs are named demo-census and so on, and stay for you to explore.
    """
    run_tour()
