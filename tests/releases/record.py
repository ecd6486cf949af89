"""Records what a release stores, and what it says of it, for test_stored_data.py.

Copy this folder into a checkout of the release, and there run:

    .venv/bin/python -m tests.releases.record database-VERSION.json.gz
"""

import gzip
import json
import sys
import tempfile
import time
from pathlib import Path

from bson import json_util

from tests.releases.stored_web import RUNS, SERIES, StoredWeb
from tests.support.app import serve
from tests.support.inboxes import Webhook
from tests.support.machine import Machine, eventually
from tests.support.web import LoggedWeb


def record(machine, sites):
    """The `-half` runs are caught with requests under way, as a crash would leave them."""
    machine("up", "--workers", 1, "--site-workers", 2, "--no-web")
    for run in RUNS[::2]:
        machine(*sites.command(run))
    machine("analyze", "census-whole", "names")
    machine("rank", "spider-whole")
    record_series(machine, sites)
    for run in RUNS[1::2]:
        machine(*sites.command(run), "--detach")
        eventually(lambda run=run: machine.progress(run).done >= 4)
    time.sleep(3)
    with serve(machine) as app:
        answers = {path: app.get(f"/api/v1/{path}/").json() for path in ("feeds", "posts", "jobs")}
    db = machine.store.db
    return {
        "exports": {run: machine.export(run, *["--html"] * run.startswith("spider")) for run in RUNS},
        "series": {name: machine.export(name) for name in (SERIES, f"{SERIES}~1", "imported")},
        "changes": json.loads(machine("changes", SERIES, "--json").stdout),
        "schedules": json.loads(machine("schedule", "list", "--json").stdout),
        "answers": answers,
        "collections": {name: list(db[name].find()) for name in db.list_collection_names()},
        "indexes": {name: list(db[name].list_indexes()) for name in db.list_collection_names()},
    }


def record_series(machine, sites):
    """A schedule with two runs that differ, whose digest was not delivered; an import; and what was derived."""
    with Webhook() as hook:
        hook.status = 503
        machine("schedule", "add", SERIES, "--cron", "0 0 29 2 *", "--notify", hook.url, "--", *sites.scheduled())
        machine("schedule", "run", SERIES)
        sites.extra_headers = [("X-Powered-By", "PHP/8.1.2")]
        machine("schedule", "run", SERIES)
        sites.extra_headers = []
        eventually(lambda: hook.paths)
    machine("export", SERIES, "--provenance", "-o", "nightly.jsonl")
    machine("import", "nightly.jsonl", "--name", "imported")
    machine("find", SERIES, "tech:PHP")
    machine("report", SERIES)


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
