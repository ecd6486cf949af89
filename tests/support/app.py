"""Runs the real web app on a free port."""

import re
from contextlib import contextmanager

import requests

from tests.support.machine import eventually


class Client(requests.Session):
    """Takes paths in place of URLs."""

    def __init__(self, url):
        super().__init__()
        self.url = url
        self.trust_env = False

    def request(self, method, url, *args, **kwargs):
        return super().request(method, self.url + url, *args, **{"timeout": 90} | kwargs)


def address_in(text):
    match = re.search(r"The web app is at (http://\S+)\n", text)
    return match and match[1]


@contextmanager
def serve(machine, *flags, env=None):
    """`trawl serve` on a machine. The client's `log` is the file of what it prints."""
    process = machine.start("serve", "--port", 0, *flags, env=env)
    try:
        eventually(lambda: address_in(process.log.read_text()) or process.poll() is not None)
        assert process.poll() is None, process.log.read_text()
        with Client(address_in(process.log.read_text())) as client:
            client.log = process.log
            yield client
    finally:
        process.terminate()
        process.wait()
