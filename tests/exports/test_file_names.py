"""An output holds what its name says."""

import bz2
import gzip
import io
import lzma
from pathlib import Path

import pyarrow.parquet
import pytest

from tests.analyses.seeding import census, site
from trawl.core import files
from trawl.core.errors import InputError
from trawl.operations.exporting import formats


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("top.CSV.GZ", "csv"),
        ("top.ndjson.xz", "jsonl"),
        ("top.gz", "jsonl"),
        ("top.xml", "graphml"),
        ("top.csv.parquet", "parquet"),
        ("top.txt", "jsonl"),
        ("top.2027-01", "jsonl"),
        ("example.com", "jsonl"),
    ],
)
def test_the_name_chooses_the_format(name, expected):
    assert files.format_named(Path(name), formats()) == expected


@pytest.mark.parametrize("name", ["a.xlsx", "a.tsv.gz", "a.json", "a.csv.zip", "a.csv.zst", "a.tar.gz", "a.gz.gz"])
def test_a_name_that_promises_something_else_is_refused(name):
    with pytest.raises(InputError, match=r"CSV \(\.csv\)"):
        files.format_named(Path(name), formats())


def test_each_command_packs_or_refuses(tenant, store):
    run = census(store, [site("Server: nginx")]).name

    def written(*words):
        tenant(*words)
        return (tenant.folder / words[-1]).read_bytes()

    assert gzip.decompress(written("export", run, "-o", "top.csv.gz")) == written("export", run, "-o", "top.csv")
    parquet = bz2.decompress(written("export", run, "-o", "top.parquet.bz2"))
    assert pyarrow.parquet.read_table(io.BytesIO(parquet)).num_rows == 1
    assert b"<opml" in lzma.decompress(written("feeds", "--opml", "blogs.opml.xz"))
    for words in (
        ["export", run, "-o", "no.xlsx"],
        ["export", run, "--format", "csv", "-o", "no.jsonl"],
        ["report", run, "-o", "no.pdf"],
        ["feeds", "--opml", "no.csv"],
        ["posts", "http://127.0.0.1:1/", "-o", "no.csv"],
        ["spider", "http://127.0.0.1:1/", "--junit", "no.html"],
    ):
        assert "its name says" in tenant(*words, code=2).stderr
    assert not list(tenant.folder.glob("no.*"))
