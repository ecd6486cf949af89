"""`trawl serve`."""

import logging
import os
import socket
import time
from contextlib import closing, suppress

import click
from waitress import create_server

from core.errors import InputError, TrawlError
from core.logs import log_to_stderr
from core.settings import Settings
from core.store.connections import Store
from deploy.programs import SUPERVISED
from trawl.cli import flags
from trawl.cli.messages import say
from trawl.cli.session import local_servers
from trawl.web import address
from trawl.web.app import MAX_BODY_BYTES, create_app

THREADS = 16  # while MongoDB is away, each request holds one for seconds


@click.command()
@flags.serving()
@click.option("--wait-for-port", is_flag=True, help="If the port is taken, wait for it instead of exiting.")
def serve(host: str, port: int, allow_private: bool, wait_for_port: bool) -> None:
    """Run the web app in the foreground: the overview, rq-dashboard at /rq, /metrics, /healthz and the API.

    Beyond loopback it needs TRAWL_API_TOKEN. When that is set, every path but /healthz asks for it.

    \b
    Examples:
      trawl serve
      TRAWL_API_TOKEN=... trawl serve --host 0.0.0.0 --port 8080
    """
    settings = Settings.from_environment()
    address.check_exposure(settings, host)
    log_to_stderr(settings)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    with (
        suppress(KeyboardInterrupt),
        _listen(settings, host, port, wait=wait_for_port) as listener,
        local_servers(settings, redis=True),
        closing(Store(settings)) as store,
    ):
        _ = store.db, store.redis  # a malformed URL is refused now; a server that is away is waited for
        app = create_app(store, allow_private=allow_private)
        server = create_server(
            app,
            sockets=[listener],
            threads=THREADS,
            ident="Trawl",
            asyncore_use_poll=True,
            max_request_body_size=4 * MAX_BODY_BYTES,  # the app's own refusal is the clearer one
        )
        url = address.url_of(listener)
        _notify(settings, url=url, allow_private=allow_private)
        say(f"The web app is at {url}")
        server.run()


def _listen(settings: Settings, host: str, port: int, *, wait: bool) -> socket.socket:
    told = False
    while True:
        try:
            return address.listen(settings, host, port)
        except TrawlError as error:
            _notify(settings, error=str(error))
            if not wait or isinstance(error, InputError):
                raise
            if not told:
                say(f"The web app waits: {error}")
                told = True
        time.sleep(2)


def _notify(settings: Settings, url: str | None = None, error: str | None = None, allow_private: bool = False) -> None:
    if os.environ.get(SUPERVISED):
        address.post_notice(settings, address.Notice(os.getpid(), url, error, allow_private))
