"""However a list was saved or typed, it gives the same domains."""

import bz2
import gzip
import io
import lzma
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trawl.producer.inputs import duplicates
from trawl.producer.inputs.domain_list import DomainList
from trawl.producer.inputs.table import row_blocks

NAMES = ["one.test", "www.two.test", "müller.test", "x_y.test", "five.co.test"]
DOMAINS = ["one.test", "www.two.test", "xn--mller-kva.test", "x_y.test", "five.co.test"]
RANKS = [10, 20, 300, 4000, 50000]


def table(header, row):
    lines = [
        row.format(name=name, rank=rank, tail=name.partition(".")[2]) for name, rank in zip(NAMES, RANKS, strict=True)
    ]
    return "".join(f"{line}\n" for line in [*filter(None, [header]), *lines])


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "list.dat"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        listing = DomainList(str(path), **options)
        pieces = list(listing)
        domains = [domain for piece in pieces for domain in piece.domains]
        ranks = None if pieces[0].ranks is None else [rank for piece in pieces for rank in piece.ranks]
        return domains, ranks, listing.notes()

    return read


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "{rank},{name}"),
        ("", "{name},{rank}"),
        ("", "{rank}.  {name}"),
        ("rank,domain", "{rank},{name}"),
        ("origin,rank", "https://{name}/,{rank}"),
        ('"Rank","Domain","Open Page Rank"', '"{rank}","{name}","9.00"'),
        ("Rank,Domain,Extension", "{rank},{name},{tail}"),
        ("", "{rank},{tail},{name}"),
        ("TldRank,GlobalRank,IDN_Domain,Domain", "1,{rank},{name},{name}"),
        ("Report for March\n\nPlatz;Seite;Wert", "{rank};{name};1,5"),
        ("sep=;\nRank;URL", "{rank};http://{name}/a,b"),
        ("#pos\t#host", "{rank}\t{name}"),
        ("Rank | Site", "{rank} | {name}"),
        ("Rank,Domain", '"{rank:,}",{name}'),
        ("Rank,Domain", "{rank}.0, {name} ,,"),
        ("Contact,Rank,Website,IP", "me@mail.test,{rank},{name},192.0.2.7"),
        ("Rank,Note,Domain", '{rank},"first, line\nsecond ""line""",{name}'),
        ("rank,url,host", "{rank},https://{name}/,192.0.2.7"),
        ('"","Rank","Root.Domain"', '"1",{rank},"{name}"'),
        ("Source,https://lists.test/\nvisits,domain,rank", "7,{name},{rank}"),
    ],
)
def test_tables_with_a_rank(read, header, row):
    assert read(table(header, row)) == (DOMAINS, RANKS, [])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "{name}"),
        ("Domain", "{name}"),
        ("# to do", "  {name}.  "),
        ("", '"{name}",'),
        ("", "{name} # a remark, with commas"),
        ("", "0.0.0.0 {name}"),
        ("", "HTTPS://{name}/a;b?c=1,2"),
        ("Domain,Visitors", "{name},{rank}"),
        ("year,domain", "2026,{name}"),
    ],
)
def test_tables_without_a_rank(read, header, row):
    assert read(table(header, row)) == (DOMAINS, None, [])


def test_a_rank_that_a_spreadsheet_spoiled_loses_no_domain(read):
    listed = read("#N/A,a.test\n#2,b.test\n# 3,out.test\n1.40E+03,c.test\n1500,d.test\n#REF!,e.test\n")
    assert listed[:2] == (["a.test", "b.test", "c.test", "d.test", "e.test"], [None, 2, 1400, 1500, None])


@pytest.mark.parametrize("header", ["Website,Host", "Website,Referrer"])
def test_a_choice_between_columns_is_told(read, header):
    notes = ["Read the domains in column 'Website'; --column chooses another"]
    assert read(table(header, "{name},hoster.test")) == (DOMAINS, None, notes)


def test_a_row_that_begins_with_a_hash_is_accounted_for(read):
    assert read('tag,domain\nx,a.test\n"#paid",b.test\n')[2] == ["Skipped 1 row beginning with #: line 3 (b.test)"]


def test_names_written_backwards(read):
    assert read("#pos\t#host_rev\n1\ttest.one\n2\ttest.two.www\n")[:2] == (DOMAINS[:2], [1, 2])


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"]
)
def test_encodings_and_line_ends(read, encoding, ending):
    domains, ranks, notes = read(table("Rank,Domain", "{rank},{name}").replace("\n", ending).encode(encoding))
    assert (domains, ranks) == (DOMAINS, RANKS)
    assert ["Windows-1252, as in 'müller.test'" in note for note in notes] == [True] * (encoding == "cp1252")


@pytest.mark.parametrize(
    "pack",
    [
        gzip.compress,
        bz2.compress,
        lzma.compress,
        lambda data: gzip.compress(data[:20]) + gzip.compress(data[20:]),
        lambda data: zipped(**{"README.txt": "hello", "__MACOSX/._a.csv": "\0", "lists/a.csv": data}),
        lambda data: gzip.compress(zipped(a=data)),
    ],
)
def test_packing_is_told_by_the_bytes(read, pack):
    assert read(pack(table("", "{rank},{name}").encode())) == (DOMAINS, RANKS, [])


def test_bad_rows_are_reported_by_line_and_the_rest_goes_on(read):
    domains, _, notes = read(
        f"a..test\none.test\n\n{'x' * 64}.test\n# remark\nONE.test\ntwo.test, three.test\nfour.test"
    )
    assert domains == ["one.test", "four.test"]
    assert notes == [
        f"Skipped 3 rows without a valid domain: lines 1 (a..test), 4 ({'x' * 40}), 7 (two.test, three.test)",
        "Skipped 1 empty row: line 3",
        "Dropped 1 repeat",
    ]


def test_a_stray_quote_spoils_no_other_row(read):
    lines = [f"{number},site{number}.test,plain" for number in range(1, 201)]
    lines[2], lines[6], lines[198] = '3,site3.test,"open', '7,site7.test,5 inch"', '199,site199.test,"open'
    assert read("\n".join(lines))[1] == list(range(1, 201))


@given(st.lists(st.sampled_from(["1,a", '2,"b', 'c"', '"d,e",f', "", '"']), max_size=12), st.integers(0, 12))
def test_rows_do_not_depend_on_how_the_lines_arrive(lines, cut):
    def numbered(blocks):
        return [pair for block in row_blocks(blocks, ",") for pair in zip(*block, strict=True)]

    assert numbered([lines[:cut], lines[cut:]]) == numbered([lines])


@pytest.mark.parametrize("column", ["to", "TO", "2"])
def test_a_column_can_be_chosen(read, column):
    assert read("from,to\na.test,b.test\n", column=column)[0] == ["b.test"]


def test_the_limit_counts_domains_and_reads_no_further(read):
    assert read("a.test\na.test\nb.test\nbad\nc.test\n", limit=2) == (["a.test", "b.test"], None, ["Dropped 1 repeat"])


def test_repeats_are_found_however_far_apart(read, monkeypatch):
    monkeypatch.setattr(duplicates, "RECENT", 1000)
    names = [f"site{number * 7919 % 30_011}.test" for number in range(70_000)]
    assert read("\n".join(names)) == (list(dict.fromkeys(names)), None, ["Dropped 39,989 repeats"])


@pytest.mark.parametrize(
    "row",
    [
        '{{"host":"{name}","input":"{tail}","source":"crtsh"}}',
        '{{"domain": "{tail}", "sources": ["a.test", "b.test"], "ip": "192.0.2.7", "host": "{name}"}}',
        '{{"url": "https://{name}/", "host": "192.0.2.7", "title": null}}',
        '{{"host": "{name}"}}',
        '{{"name": "{name}", "domain": "{tail}", "addresses": [{{"ip": "192.0.2.7"}}]}}',
    ],
)
def test_json_lines(read, row):
    assert read(table("", row)) == (DOMAINS, None, [])


def test_json_lines_take_a_rank_and_a_column_and_report_a_bad_line(read):
    text = '{"host":"a.test","rank":5,"cname":"x.test"}\n{"cname":"y.test","rank":9,"host":"b.test"}\n{"host":"c.t'
    assert read(text) == (["a.test", "b.test"], [5, 9], ['Skipped 1 row without a valid domain: line 3 ({"host":"c.t)'])
    assert read(text, column="cname")[0] == ["x.test", "y.test"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le"])
def test_the_first_letter_outside_ascii_may_come_late(read, encoding):
    text = "".join(f"site{number}.test\n" for number in range(60_000)) + "müller.test\nškoda.test\n"
    assert read(text.encode(encoding))[0][-2:] == ["xn--mller-kva.test", "xn--koda-f6a.test"]


def test_a_company_name_in_json_lines_is_not_taken_for_a_subdomain(read):
    assert read('{"name": "Shop.test", "domain": "shop-eu.test"}\n')[0] == ["shop-eu.test"]
