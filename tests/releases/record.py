"""Records what a release stores, and what it says of it, for test_stored_data.py.

Copy this folder into a checkout of the release, and there run:

    .venv/bin/python -m tests.releases.record database-VERSION.json.gz
"""

import gzip
import sys
import tempfile
import time
from pathlib import Path

from bson import json_util

from tests.releases.stored_web import RUNS, StoredWeb
from tests.support.app import serve
from tests.support.machine import Machine, eventually
from tests.support.web import LoggedWeb


def record(machine, sites):
    """The `-half` runs are caught with requests under way, as a crash would leave them."""
    machine("up", "--workers", 1, "--site-workers", 2, "--no-web")
    for run in RUNS[::2]:
        machine(*sites.command(run))
    machine("analyze", "census-whole", "names")
    machine("rank", "spider-whole")
    for run in RUNS[1::2]:
        machine(*sites.command(run), "--detach")
        eventually(lambda run=run: machine.progress(run).done >= 4)
    time.sleep(3)
    with serve(machine) as app:
        answers = {path: app.get(f"/api/v1/{path}/").json() for path in ("feeds", "posts", "jobs")}
    db = machine.store.db
    return {
        "exports": {run: machine.export(run, *["--html"] * run.startswith("spider")) for run in RUNS},
        "answers": answers,
        "collections": {name: list(db[name].find()) for name in db.list_collection_names()},
        "indexes": {name: list(db[name].list_indexes()) for name in db.list_collection_names()},
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, LoggedWeb(Path(name)) as web:
        machine, sites = Machine(Path(name)), StoredWeb(web, Path(name))
        machine.cold = True
        try:
            text = json_util.dumps(record(machine, sites), json_options=json_util.CANONICAL_JSON_OPTIONS)
        finally:
            sites.held.set()
            machine.close()
    Path(sys.argv[1]).write_bytes(gzip.compress(text.encode(), mtime=0))
