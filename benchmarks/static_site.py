"""A folder served over HTTPS by nginx, on loopback."""

import os
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import trustme


@dataclass(frozen=True)
class Site:
    url: str
    ca_file: Path
    log: Path

    def requests(self) -> Counter[str]:
        """How often each path has been asked for since the last call."""
        asked = Counter(self.log.read_text().splitlines())
        self.log.write_text("")
        return asked


@contextmanager
def serving(root: Path, folder: Path) -> Iterator[Site]:
    """The server takes the last core; this process, and all that it starts, the first."""
    cores = sorted(os.sched_getaffinity(0))
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "site.pem")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    template = Path(__file__).with_suffix(".conf").read_text()
    (folder / "nginx.conf").write_text(template.replace("PORT", str(port)).replace("ROOT", str(root)))
    os.sched_setaffinity(0, cores[-1:])
    with subprocess.Popen(["nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf"]) as nginx:
        try:
            while not (folder / "nginx.pid").exists():
                if nginx.poll() is not None:
                    sys.exit("nginx did not start")
                time.sleep(0.1)
            os.sched_setaffinity(0, cores[:1])
            yield Site(f"https://127.0.0.1:{port}", folder / "ca.pem", folder / "access.log")
        finally:
            nginx.terminate()
