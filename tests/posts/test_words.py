"""The words of a search, and the passage that shows them."""

import random
import re

import bson
import pytest

from trawl.analysis.posts.phrases import Phrase
from trawl.analysis.posts.snippets import parts, snippet
from trawl.core.store.posts import search_index

HASH = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"
SPELLINGS = [
    "evil.example", "EVIL[.]example", "hxxps://evil.example/", "hxxp[://]evil(.)example", "https[:]//evil{.}example/",
    "evil [.] example", "evil[dot]example", "evil (DOT) example", r"evil\.example", "<evil[.example>",
    "evil\u200b.example",
]  # fmt: skip


def finds(query, text):
    phrase = Phrase.of(query, is_prefix=query.endswith("*"))
    field = search_index.field_of({"text": text, "link": "https://a.test", "is_full_text": True})
    has_terms = set(phrase.terms) <= {entry.split()[0] for entry in field["terms"]}
    return has_terms and (phrase.is_one_term or bool(re.search(phrase.pattern, field["words"])))


def test_an_indicator_is_found_however_either_side_writes_it():
    assert [(one, other) for one in SPELLINGS for other in SPELLINGS if not finds(one, f"It calls {other}.")] == []


@pytest.mark.parametrize(
    ("query", "found_in", "not_in"),
    [
        (
            "evil.example",
            "cdn.evil[.]example:8443/x|bob@evil.example|はevil.exampleを",
            "evil example|not-evil.example",
        ),
        ("evil.example", "evil.example-based|?to=evil.example&x", "devil.example|evil.example.org|evil. Example"),
        ("hxxp://evil[.]example/a.exe", "https://evil.example/a.exe?id=1", "evil.example/b.exe and a.exe"),
        (
            "bob@evil.example",
            "(bob[at]evil[.]example)|mailto:bob@evil.example",
            "jim.bob@evil.example|bob evil.example",
        ),
        ("10.0.0.1", "10[.]0[.]0[.]1:80|10.0.0.1.|10.0.0.1/24|10.0.0.1-10.0.0.9", "10.0.0.12|110.0.0.1|1.10.0.0.1"),
        ("2001:db8::1", "[2001:DB8:0:0::1]:443|2001[:]db8[:][:]1", "2001:db8::12|2001:db8::1:2"),
        (
            "cve-2024-3400",
            "(CVE-2024-3400),|CVE\u20112024\u20113400|CVE_2024_3400",
            "CVE-2024-34001|CVE-2023-3400 in 2024",
        ),
        ("2024", "in 2024.|2024-01-02", "CVE-2024-3400|1.2024"),
        (HASH, f"SHA256:{HASH.upper()}|{HASH}.exe", f"{HASH}0|{HASH[:32]}"),
        ("mimikatz", "Mimikatz.exe|run_mimikatz", "mimikatz2"),
        ("cobalt strike", "Cobalt\nStrike's|cobalt-strike|cobalt strike.exe", "strike cobalt|cobalt strikes, strike"),
        ("calls evil.example", "calls hxxp://www.evil.example", "calls, then evil.example"),
        ("county's cafe", "County\u2019s Café|county's cafe\u0301", "county cafe s"),
        ("strasse", "Straße|\uff33\uff34\uff32\uff21\uff33\uff33\uff25", "strassen"),
        ("exploit*", "exploited|Exploit", "unexploited"),
        ("脆弱性", "この脆弱性を悪用", "脆弱な弱性|性弱脆"),
        ("鍵", "秘密鍵を", "秘密"),
        ("ガス", "\uff76\uff9e\uff7d", "カス"),
        ("공격", "공격자가", "공 격"),
        ("มัลแวร์", "พบมัลแวร์ใหม่", "พบไวรัส"),
        ("भाषा", "हिन्दी भाषा", "भाषी"),
    ],
)
def test_what_a_query_finds(query, found_in, not_in):
    assert [text for text in found_in.split("|") if not finds(query, text)] == []
    assert [text for text in not_in.split("|") if finds(query, text)] == []


def test_a_snippet_is_the_passage_with_the_most_words_as_they_were_written():
    text = f"Cobalt first. {'Filler here. ' * 60}Then (cobalt) called evil [.] example, 脆弱性を.\n{'More. ' * 60}"
    shown = snippet(text, [Phrase.of(each) for each in ("cobalt", "evil.example", "脆弱")])
    assert [piece for piece, is_marked in parts(*shown) if is_marked] == ["cobalt", "evil [.] example", "脆弱"]
    assert re.fullmatch(r"…(Filler|here).{200,240}More\.…", shown.text)
    assert snippet("Short.", []) == ("Short.", [])


def test_any_text_finds_itself_and_has_a_snippet():
    rng = random.Random(1)
    bits = [*"ab1 .-_@:/[]é東京ｶ½İ", "[.]", "hxxp://", "10.0.0.1", "cve-2024-1234", "::", " [.] "]
    for _ in range(1500):
        text = "".join(rng.choices(bits, k=rng.randint(1, 8)))
        if (phrase := Phrase.of(text)).words:
            assert finds(text, text), text
            assert snippet(text, [phrase]).marks, text


def test_a_huge_post_is_cut_to_fit_and_says_so():
    text = " ".join(f"a{number}.b.c.d.e{number}" for number in range(30_000))
    field = search_index.field_of({"text": text, "link": "https://a.test/", "is_full_text": True})
    assert len(bson.encode(field)) < 3 * 2**20
    assert f"{search_index.CUT} 1" in field["terms"]
