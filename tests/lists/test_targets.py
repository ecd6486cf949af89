"""A list read as targets: --as-given, --ports and --paths."""

import json

import pytest

from trawl.core.errors import InputError
from trawl.core.jobs.census import CensusOptions
from trawl.core.jobs.parsing import to_paths, to_ports
from trawl.core.store import runs
from trawl.core.store.lists import inputs
from trawl.producer.inputs.target_list import TargetList
from trawl.producer.plans.lists import MAX_PIECE_BYTES, ListPlan


@pytest.fixture
def listed(tmp_path):
    def listed(text, limit=None, **given):
        (tmp_path / "list").write_text(text)
        return TargetList(str(tmp_path / "list"), CensusOptions(**given), limit=limit)

    return listed


def names(targets):
    return [name for block in targets for name in block.domains]


def ranked(targets):
    return [pair for block in targets for pair in zip(block.domains, block.ranks, strict=True)]


ROWS = {
    "A.test.": "a.test",
    "a.test/": None,  # a repeat
    "a.test:8443": "a.test:8443",
    "a.test:8443/ # staging": None,
    "HTTPS://A.test:443": "https://a.test/",
    "https://a.test/#top": None,
    "http://a.test:80/": "http://a.test/",
    "http://a.test:443": "http://a.test:443/",
    "a.test/Health?to=http://b.test": "a.test/Health?to=http://b.test",
    "  <https://bücher.test/ä b/../c d>": "https://xn--bcher-kva.test/c%20d",
    "*.b.test:81": "b.test:81",
    "//b.test/x": "b.test/x",
    "b.test:82,mail server": "b.test:82",
    "https://me:hunter2@b.test/in": "https://b.test/in",
    "192.0.2.7:8080": "192.0.2.7:8080",
    "2001:DB8:0::1": "[2001:db8::1]",
    "[2001:db8::1]": None,
    "[2001:db8::1]:8443/x": "[2001:db8::1]:8443/x",
    "localhost:3000": "localhost:3000",
    "http://wiki/": "http://wiki/",
}


def test_each_row_is_kept_as_given_and_each_target_once(listed):
    targets = listed("\n".join(ROWS), as_given=True)
    assert names(targets) == list(filter(None, ROWS.values()))
    assert targets.notes() == ["Dropped 4 repeats", "Dropped the user:password@ of 1 row; --header can send a login"]


def test_a_row_that_cannot_be_asked_is_skipped_and_named(listed):
    targets = listed(f"a.test\nftp://me:pw@a.test/\na.test:99999\na.test:0\na.test/{'x' * 3000}\n", as_given=True)
    assert names(targets) == ["a.test"]
    invalid, long = targets.notes()
    assert invalid == "Skipped 3 rows without a valid HTTP URL: lines 2 (ftp://a.test/), 3 (a.test:99999), 4 (a.test:0)"
    assert long.startswith("Skipped 1 row with a URL of over 2,048 characters: line 5")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://a.test/?ids=1,2\nhttps://a.test/;v=2\n", ["https://a.test/?ids=1,2", "https://a.test/;v=2"]),
        ("url\nhttps://a.test/1,2\nhttps://a.test/1,3\n", ["https://a.test/1,2", "https://a.test/1,3"]),
        ('url,team\n"https://a.test/1,2",web\nb.test:81,ops\n', ["https://a.test/1,2", "b.test:81"]),
        ("https://a.test/x,web\nhttps://b.test/y,ops\n", ["https://a.test/x", "https://b.test/y"]),
        ("Host;Port;Path\na.test;8443;health\na.test;;\nb.test;81;\n", ["a.test:8443/health", "a.test", "b.test:81"]),
        (json.dumps({"host": "a.test", "port": 8443, "protocol": "tcp"}), ["a.test:8443"]),
        (json.dumps({"host": "a.test", "url": "https://a.test:8443/x"}), ["https://a.test:8443/x"]),
        ("domain,url\na.test,http://a.test/x\nb.test,http://b.test:81\n", ["http://a.test/x", "http://b.test:81/"]),
        ("localhost:3000\nlocalhost:3001\n", ["localhost:3000", "localhost:3001"]),
    ],
)
def test_a_table_gives_whole_targets(listed, text, expected):
    assert names(listed(text, as_given=True)) == expected


@pytest.mark.parametrize(
    ("text", "lost"),
    [
        ("a.test\nhttps://b.test\nhttps://c.test:443/\nhttp://d.test:80/#top\n2001:db8::1\n[::1]\ne.test/ # x\n", None),
        ("a.test\na.test:8443\n", "1 row lost a port or a path (line 2)"),
        (
            "a.test\nb.test/x\nc.test/?q\nhttps://d.test:80\n[::1]:81\n",
            "4 rows lost a port or a path (the first on line 2)",
        ),
        ("host,port\na.test,443\nb.test,8080\n", "1 row lost a port or a path (line 3)"),
    ],
)
def test_without_the_flag_a_note_counts_the_rows_that_lost_something(listed, text, lost):
    targets = listed(text)
    assert not any("/" in name or name[-1].isdigit() for name in names(targets))
    notes = [note for note in targets.notes() if "--as-given" in note]
    assert notes == ([f"{lost}, since only the host counts; --as-given keeps them"] if lost else [])


def test_the_targets_of_a_row_share_its_rank_and_count_once_toward_the_limit(listed):
    targets = listed("a.test\nA.test:81\nb.test\nc.test\n", limit=2, ports=(443, 8080), paths=("/", "/up"))
    ends = (":443", ":443/up", ":8080", ":8080/up")
    assert ranked(targets) == [(host + end, rank) for rank, host in ((1, "a.test"), (2, "b.test")) for end in ends]
    assert ranked(listed("7,a.test\n9,b.test\n", paths=("/up",))) == [("a.test/up", 7), ("b.test/up", 9)]


def test_ports_and_paths_add_to_what_a_row_gives(listed):
    targets = listed("https://a.test/x\na.test:81\nb.test\n", as_given=True, ports=(443, 81), paths=("/up",))
    assert ranked(targets) == [
        *[(name, 1) for name in ("https://a.test/x", "https://a.test/up", "a.test:81/x", "a.test:81/up")],
        ("a.test:443/up", 2),
        ("b.test:443/up", 3),
        ("b.test:81/up", 3),
    ]


def test_other_targets_make_another_run(listed):
    ways = [{}, {"as_given": True}, {"ports": (81,)}, {"paths": ("/x",)}, {"page": True}]
    plans = [ListPlan("census", listed("a.test\n", **given), CensusOptions(**given)) for given in ways]
    assert len({plan.default_name() for plan in plans}) == 4


def test_long_urls_are_stored_chunked_that_fit_a_document(listed, store):
    paths = tuple(f"/{number}{'x' * 1400}" for number in range(1000))
    options = CensusOptions(paths=paths, batch_size=20_000)
    plan = ListPlan("census", listed("a.test\nb.test\nc.test\nd.test\n", paths=paths), options)
    plan.feed(store, run := runs.create(store, "long", "census", "census", options, plan.source))
    pieces = [piece.domains for piece in inputs.stored(store, run)]
    assert sum(map(len, pieces)) == 4000
    assert max(len("".join(piece)) for piece in pieces) <= MAX_PIECE_BYTES


def test_flags_as_people_type_them():
    assert to_ports(["443, 8443,", "8080-8082 443"]) == (443, 8443, 8080, 8081, 8082)
    assert to_paths(["/, health,/a b", "/x?ids=1,2,/ü#top", "/"]) == ("/", "/health", "/a%20b", "/x?ids=1,2", "/%C3%BC")


@pytest.mark.parametrize(
    ("read", "text"),
    [(to_ports, text) for text in ("", "0", "65536", "https", "90-80", "1-65535", "٨٠")]
    + [(to_paths, text) for text in ("", ",", "https://a.test/x", "/a\r\nX: 1", "/" + "x" * 2000)],
)
def test_a_bad_flag_is_refused(read, text):
    with pytest.raises(ValueError, match=r"port|path"):
        read([text])


def test_too_many_targets_for_a_host_are_refused():
    with pytest.raises(InputError, match="10,000 targets"):
        CensusOptions(ports=tuple(range(1, 1001)), paths=tuple(f"/{number}" for number in range(11)))
