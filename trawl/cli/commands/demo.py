"""`trawl demo`."""

import errno
import logging
import tempfile
from pathlib import Path

import click

from trawl.api.fleet import Fleet
from trawl.cli.session import uninterrupted
from trawl.core.errors import TrawlError
from trawl.demo.loopback import Web
from trawl.demo.shell import run_shell
from trawl.demo.tour import tour
from trawl.operations import messages
from trawl.operations.session import Hooks

SHELL_PORT = 8443  # as the tutorial's URLs have it


@click.command()
@click.option("--shell", is_flag=True, help="Open a shell in which your own commands visit the made-up web.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    help=f"Of the made-up sites; 0 for any free one. With --shell, {SHELL_PORT} by default.",
)
def demo(shell: bool, port: int | None) -> int:
    """Run every job, on the real fleet, against a made-up web on this machine.

    No request leaves the machine. The runs are named demo-census and so on, and stay for you to explore.
    Those of --shell are removed when you leave it.
    """
    if port is None:
        port = SHELL_PORT if shell else 0
    with tempfile.TemporaryDirectory(prefix="trawl-demo-") as folder, _open_web(Path(folder), port) as web:
        if shell:
            return run_shell(web, Path(folder), uninterrupted)
        with Fleet(Hooks(uninterrupted)) as fleet:
            fleet.session().need_redis()  # which says so, if it must first install the servers
            messages.LOG.setLevel(logging.WARNING)  # the tour tells of each job in fewer words
            for line in tour(fleet, web):
                click.echo(line)
        return 0


def _open_web(folder: Path, port: int) -> Web:
    try:
        return Web(folder, port)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise TrawlError(f"port {port} is taken; choose another with --port") from None
        raise
