"""Real caches in front of the loopback web's site `127.0.0.1`."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.machine import eventually

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{
    access_log off; proxy_cache_path cache keys_zone=pages:1m;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    server {{
        listen 127.0.0.1:{port};
        location / {{
            proxy_pass http://127.0.0.1:{origin}; proxy_cache pages; proxy_cache_valid 200 1h;
            add_header X-Cache-Status $upstream_cache_status always;
        }}
    }}
}}
"""


def program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip(f"needs {name}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(words, port):
    def listens():
        assert process.poll() is None, f"{words[0]} has exited"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(words, stdin=subprocess.DEVNULL) as process:
        try:
            eventually(listens)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


@pytest.fixture
def nginx(web, tmp_path):
    port = free_port()
    (tmp_path / "nginx.conf").write_text(NGINX.format(port=port, origin=web.http_port))
    with serving([program("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"], port) as url:
        yield url


@pytest.fixture
def varnish(web):
    """With its built-in rules."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        state = Path(folder, "varnish")
        words = [program("varnishd"), "-F", "-j", "none", "-n", state, "-T", "none", "-s", "malloc,16m"]
        words += ["-p", "thread_pool_min=10", "-a", f"127.0.0.1:{port}", "-b", f"127.0.0.1:{web.http_port}"]

        def counter(name):
            counters = json.loads(subprocess.check_output([program("varnishstat"), "-n", state, "-j"]))["counters"]
            return counters[f"MAIN.{name}"]["value"]

        with serving(words, port) as url:
            yield SimpleNamespace(url=url, counter=counter)
