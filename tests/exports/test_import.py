"""Provenance, and exports that are imported again."""

import csv
import gzip
import hashlib
import io
import json
import os
import secrets
import signal
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow.parquet
import pytest
from bson import json_util

from tests.analyses.seeding import AWS, ask, census, site
from tests.support.machine import eventually
from tests.support.web import LoggedWeb, redirect
from trawl.analysis.base import Query
from trawl.analysis.export import provenance
from trawl.core.errors import InputError, StateError
from trawl.core.records import schema_of
from trawl.core.records.spider import SpiderRecord
from trawl.core.store import runs
from trawl.core.store.lists import imports
from trawl.core.version import VERSION
from trawl.demo.loopback import Response
from trawl.operations.exporting import export
from trawl.operations.importing import import_run, open_export
from trawl.operations.report import render
from trawl.operations.requeue import requeue_run

FORMATS = ["jsonl", "csv", "parquet"]
THEN = datetime(2021, 3, 4, 5, 6, 7, 890_000, UTC)
ODD = [
    ["X-Odd", 'caf\xe9 \x00\x1b[31m\x85\u2028\u202e\ufeff ⛄ "q", \\x1b\t'],
    ["=1+1", "'=2"],
    ["$a.b", ""],
    ["", "\r\n"],
]
RESULTS = [
    site(fetched_at=THEN, reason="=SUM(1)", latin1=["headers.0.1"], malformed=["no colon"], cname=[])
    | {"headers": ODD},
    site("X-Hacker: we are hiring, jo@otter.test", f"X-Key: {AWS}", "Set-Cookie: a=s3ss10n-value", reason=""),
    site(hops=[["Location: /"]], tls={"verified": False, "error": "expired", "not_after": THEN}, challenged=True),
    site("X-Long: " + "a" * 200_000, tls=None, target="s3.test:8080/a", title='# two\n\n"lines"\x07', rank=None),
    site(page={"meta": [["a", "b"]], "html": "<p>\r\n", "truncated": False}, http={"to_https": False}, title=" '"),
    {"outcome": "timeout", "error": "-late"},
]


def exported(store, run, format_name, **flags):
    stream = io.BytesIO()
    export(store, run, format_name, stream, **flags)
    return stream.getvalue()


@pytest.fixture
def store(trawl):
    return trawl.store


@pytest.fixture
def load(store, tmp_path):
    def load(data, name=None, **flags):
        (tmp_path / "set").write_bytes(data)
        with open_export(str(tmp_path / "set")) as file:
            return import_run(store, file, name or f"run-{secrets.token_hex(4)}", **flags)

    return load


@pytest.fixture(scope="module")
def odd(trawl):
    return census(trawl.store, RESULTS)


@pytest.fixture(scope="module")
def files(trawl, odd):
    return {name: exported(trawl.store, odd, name, with_provenance=True) for name in FORMATS}


@pytest.mark.parametrize(
    "flags", [{}, {"with_provenance": True, "public": True, "details": True}], ids=["plain", "public"]
)
@pytest.mark.parametrize("format_name", FORMATS)
def test_an_export_comes_back_byte_for_byte(store, odd, load, format_name, flags):
    data = exported(store, odd, format_name, **flags)
    run = load(gzip.compress(data) if flags else data)
    assert exported(store, run, format_name, **flags) == data
    assert (run.state, run.total, run.tally, run.warnings) == ("done", 6, {"ok": 5, "timeout": 1}, [])
    if flags:
        assert "were masked, and cannot be found: secrets" in run.origin
    else:
        first = run.collection(store).find_one({"_id": 0})
        assert (first["headers"], first["reason"]) == (ODD, "=SUM(1)")


def test_an_export_of_release_1_0_comes_back_as_it_was(store, load):
    recorded = json_util.loads(
        gzip.decompress((Path(__file__).parents[1] / "releases/database-1.0.json.gz").read_bytes())
    )
    records = recorded["exports"]["census-whole"]
    data = "".join(f"{json.dumps(record, ensure_ascii=False)}\n" for record in records).encode()
    run = load(data)
    assert (exported(store, run, "jsonl"), run.warnings) == (data, [])
    moments = sorted(datetime.fromisoformat(record["fetched_at"]) for record in records)
    assert (run.created_at, run.finished_at) == (moments[0], moments[-1])
    assert "no provenance" in run.origin
    noted = json.loads(exported(store, run, "jsonl", with_provenance=True).splitlines()[0])["provenance"]
    assert [noted[key] for key in ("list", "options", "masked", "crawled_with")] == [None] * 4


def test_a_crawl_is_published_and_explored_by_someone_else(trawl, store, run, tmp_path):
    listed = tmp_path / "sites.csv"
    listed.write_text("rank,domain\n1,a.test\n2,b.test\n3,gone.test\n")
    with LoggedWeb(tmp_path) as web:
        web.add("a.test", lambda _: Response(200, [("X-Hacker", "Come and work with us"), ("Server", "nginx")]))
        web.add("b.test", redirect("https://a.test/"))
        flags = "--agent", "Bot (jo@otter.test)", "--header", "X-Pass: wet-paint", "--page", "--check-http"
        trawl("census", listed, "--name", run, *flags, *web.census_flags)
    ours = runs.named(store, run)
    first, *records = trawl.export(run, "--provenance")
    assert records == trawl.export(run)
    noted = first["provenance"]
    assert noted["list"]["name"] == "sites.csv"
    assert noted["list"]["sha256"] == hashlib.sha256(listed.read_bytes()).hexdigest()
    assert noted["list"]["entries_sha256"] == hashlib.sha256(b"a.test\nb.test\ngone.test\n").hexdigest()
    assert (noted["records"], noted["crawled_with"], noted["masked"]) == (3, VERSION, [])
    assert (noted["options"]["agent"], noted["options"]["ca_pem"]) == ("Bot (********)", "withheld")
    assert (noted["options"]["headers"], noted["options"]["page"]) == (["X-Pass: ********"], True)

    trawl("export", run, "-o", tmp_path / f"{run}.parquet")
    assert json.loads(pyarrow.parquet.read_schema(tmp_path / f"{run}.parquet").metadata[b"trawl.provenance"]) == noted
    assert "has 3 records" in trawl("import", tmp_path / f"{run}.parquet").stderr
    theirs = runs.named(store, f"imported-{run}")
    assert theirs.created_at == ours.created_at.replace(microsecond=0)
    assert theirs.finished_at == ours.finished_at.replace(microsecond=0)
    for name in ("eggs", "names", "outcomes", "security", "certificates", "grades"):
        assert ask(store, theirs, name) == ask(store, ours, name) != []
    assert ask(store, ours, "diff", against=theirs.name) == []
    assert f"imported from {run}.parquet" in render(Query(store, theirs))
    with pytest.raises(StateError, match="was imported"):
        requeue_run(store, theirs, ["dns_not_found"])


def test_only_options_that_are_known_to_be_harmless_are_shown(store):
    options = {"headers": [["X-Key", "otter"]], "exclude": ["otter.test"], "new": "otter", "ports": [80], "www": True}
    source = {"seeds": ["https://bob:otter@a.test/"]}
    run = runs.Run("0", "a", "warm", "sites", runs.State.DONE, options, source, THEN)
    noted = provenance.describe(store, run, 0, where="tld:fr")
    assert "otter" not in str(noted)
    assert noted["options"] == options | {"headers": ["X-Key: ********"], "exclude": "1 withheld", "new": "withheld"}
    assert (noted["seeds"], noted["where"], noted["list"]) == (["https://a.test/"], ["tld:fr"], None)


def test_a_csv_that_a_spreadsheet_saved_gives_the_same(store, files, load):
    csv.field_size_limit(max(2**20, csv.field_size_limit()))
    rows = list(csv.reader(io.StringIO(files["csv"].decode(), newline="")))
    saved = io.StringIO()
    padded = (
        [{"true": "TRUE", "ok": " ok "}.get(cell, cell) for cell in row] + [""] * (30 - len(row))
        for row in [[], *rows, []]
    )
    csv.writer(saved, delimiter=";").writerows(padded)
    run = load(saved.getvalue().encode("utf-8-sig"))
    assert exported(store, run, "csv", with_provenance=True) == files["csv"]


def line(**changes):
    record = {"domain": "a.test", "outcome": "ok", "url": "http://a.test/", "status": 200, "headers": []}
    return json.dumps(record | {"fetched_at": "2021-03-04T05:06:07Z"} | changes).encode() + b"\n"


def test_what_is_odd_about_a_file_stays_with_its_run(load):
    unknown, lacking, repeated = load(line(grade="F", mood="fine") + line(tls={"curve": "x"})).warnings
    assert unknown.endswith("left them out: mood, tls.curve")
    assert "rank, reason, hops" in lacking
    assert "repeats a target in 1 record" in repeated


def reading_fails(path, data):
    path.write_bytes(data)
    with pytest.raises(InputError) as caught, open_export(str(path)) as file:
        list(file)
    return str(caught.value)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"1,a.test\n2,b.test\n", "is for `trawl census`"),
        (b"domain,outcome\n", "holds no records"),
        (b'{"host": "a.test"}\n', "lack `domain` or `outcome`"),
        (json.dumps(dict.fromkeys(schema_of(SpiderRecord))).encode(), "export of a spider run"),
        (b"[" + line() + b"]", "jq -c"),
        (bytes(range(256)) * 9, "binary file"),
        (b'{"provenance": {"format": 2}}\n', "upgrade"),
        (b'{"provenance": {"format": 1, "records": 0, "where": 1}}\n', "damaged provenance"),
        (b'{"provenance": {"format": 1, "records": 1, "kind": "census"}}\n' + line() * 2, "records added"),
        (line() + line()[:-9], "line 2 is not whole JSON"),
        (line() + line(outcome="fine"), "line 2: `outcome` should be one of"),
        (line(headers=[["a"]]), "`headers` should be a list of"),
        (line(headers=None), "`headers` should be in a census record"),
        (line(hops=[{"status": "301"}]), "`hops.status` should be a whole number"),
        (line(hops=[{"headers": None}]), "`hops.headers` should be in"),
        (line(fetched_at="3/4/21 5:06"), "should be a moment"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_foreign_or_damaged_file_is_refused_for_its_cause(tmp_path, data, message):
    assert message in reading_fails(tmp_path / "set", data)


@pytest.mark.parametrize("format_name", FORMATS)
def test_a_file_that_is_cut_anywhere_is_refused(files, tmp_path, format_name):
    data = files[format_name]
    line_ends = [at + 1 for at in range(len(data) - 1) if data[at] == 10][:12]
    for end in [*line_ends, *range(20, len(data) - 9, len(data) // 12), len(data) - 9]:
        assert "cut" in reading_fails(tmp_path / "set", data[:end]), end
    assert "cut" in reading_fails(tmp_path / "set", gzip.compress(data)[:-9])


def test_a_failed_import_leaves_nothing_and_replaces_nothing(tenant, tmp_path):
    def load(data, **flags):
        (tmp_path / "set").write_bytes(data)
        with open_export(str(tmp_path / "set")) as file:
            return import_run(store, file, "kept", **flags)

    store = tenant.store
    tenant("import", "-", "--name", "kept", stdin=line())
    before = runs.select(store), set(store.db.list_collection_names())
    with pytest.raises(InputError, match="already a run"):
        load(line())
    for bad in (line(error="\ud800"), line(rank=2**64), line()[:9]):
        with pytest.raises(InputError, match="line 2"):
            load(line() + bad, fresh=True)
    assert (runs.select(store), set(store.db.list_collection_names())) == before
    assert load(line(domain="b.test"), fresh=True).id != before[0][0].id


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_import_leaves_no_run(tenant, monkeypatch, number):
    def results():
        return [name for name in store.db.list_collection_names() if name.startswith("results_")]

    store = tenant.store
    process = tenant.start("import", "-", stdin=subprocess.PIPE)
    with process.stdin:
        process.stdin.write(line(error="a" * 100_000) * 60)
        process.stdin.flush()
        eventually(lambda: any(store.db[name].find_one() for name in results()))
        os.kill(process.pid, number)
        process.wait()
    assert runs.select(store) == []
    if number == signal.SIGKILL:
        imports.clear_abandoned(store)
        assert results(), "it might still be at work"
        monkeypatch.setattr(imports, "ABANDONED", timedelta(seconds=-1))
        imports.clear_abandoned(store)
    assert results() == []
