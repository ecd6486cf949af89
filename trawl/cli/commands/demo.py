"""`trawl demo`."""

import click

from trawl.cli.session import connected
from trawl.demo.tour import run_tour
from trawl.operations.messages import say


@click.command()
def demo() -> None:
    """Run every job, on the real fleet, against a made-up web on this machine.

    No request leaves the machine. The runs are named demo-census and so on, and stay for you to explore.
    """
    with connected(redis=True) as session:
        cli = click.get_current_context().find_root().command
        run_tour(session, say, lambda words: cli.main(words, prog_name="trawl", standalone_mode=False))
