"""One schema for each job feeds every export format, and nothing that a job stores is left out by accident."""

import csv
import io
import json
from importlib import import_module

import pyarrow.parquet
import pytest

from tests.posts.blog import Blog
from tests.sites.support import Site, html, moved
from tests.support.census import Sites
from trawl.core.store import runs
from trawl.operations.exporting import export

# Stored for Trawl's own use, or exported under another name.
INTERNAL = {
    "census": "_id names round",
    "spider": "_id role targets seed fragment references anchors fingerprint checks reads cut_short upgrades "
    "is_page refresh sets_cookie routed_to shell broke_off",
    "warm": "_id role origin links uses chain sets_cookie",
    "posts": "_id keys feed link shown manual given revision jobs marks clues hints versions answers_at page_author "
    "content_type etag modified_header published read_at added_at updated_at search added_by pages recheck "
    "reading_version retracted",
}


def command(kind, web, folder, run):
    if kind == "census":
        return Sites(web, folder, 2).census(run)
    site = Site(web, "schema.test", {"/": html("/old", "/gone"), "/old": moved("/")})
    start = {"spider": [site.url(), "--audit"], "warm": ["--seed", site.url(), "--verify"]}.get(kind)
    return [kind, *(start or [Blog(web, 2).url, "-o", folder / "posts.json"]), "--name", run, "--delay", 0, *web.flags]


def undeclared(value, schema, path=""):
    if isinstance(value, list) and isinstance(schema, list):
        return {name for each in value for name in undeclared(each, schema[0], path)}
    if not (isinstance(value, dict) and isinstance(schema, dict)):
        return set()
    inner = (undeclared(value[name], schema[name], f"{path}{name}.") for name in value.keys() & schema.keys())
    return {path + name for name in value.keys() - schema.keys()}.union(*inner)


def exported(store, run, format_name):
    export(store, run, format_name, stream := io.BytesIO())
    return stream.getvalue()


@pytest.mark.parametrize("kind", INTERNAL)
def test_a_stored_field_is_declared_and_a_declared_one_is_in_every_format(trawl, web, tmp_path, run, monkeypatch, kind):
    trawl(*command(kind, web, tmp_path, run))
    store, fields = trawl.store, import_module(f"trawl.core.jobs.{kind}").FIELDS
    done = runs.named(store, run)
    collection, mine = (
        (store.db.posts, {"feed": done.details["feed"]}) if kind == "posts" else (done.collection(store), {})
    )
    stored = list(collection.find(mine))
    for record in stored:
        record |= {f"verify_{name}": value for name, value in record.pop("verify", {}).items()}
    assert stored
    assert undeclared(stored, [fields]) - set(INTERNAL[kind].split()) == set()

    collection.update_many(mine, {"$set": {"novel": 7}})
    assert "novel" in undeclared(list(collection.find(mine)), [fields])
    monkeypatch.setitem(fields, "novel", int)
    lines = [json.loads(line) for line in exported(store, done, "jsonl").splitlines()]
    rows = list(csv.DictReader(io.StringIO(exported(store, done, "csv").decode())))
    table = pyarrow.parquet.read_table(io.BytesIO(exported(store, done, "parquet")))
    assert list(lines[0]) == list(rows[0]) == table.column_names == list(fields)
    assert {line["novel"] for line in lines} == {int(row["novel"]) for row in rows} == {7}
    assert table["novel"].to_pylist() == [7] * len(lines)
    trawl("delete", run)
