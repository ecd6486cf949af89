import pytest

from trawl.analysis.spider.audit import ignore

PAGE, TARGET = "https://a.test/docs/a", "https://b.test:8443/old/caf%C3%A9?x=1#part"
FILE = "# Known\n\nbroken-link /old/* on /docs/a  # since May\nmissing-h1\n/café\n"


@pytest.mark.parametrize(
    ("rule", "matches"),
    [
        *((rule, True) for rule in ["broken-link", "Broken_Link", TARGET, "b.test", "b.test:8443", "/old/*", "*#part"]),
        *((rule, True) for rule in ["/old/café?x=1", "HTTPS://B.test:8443/old/café?x=1", '"*"', "broken-link #part"]),
        *((rule, True) for rule in ["on /docs/*", "broken-link on /docs/a", f"broken-link /old/* on {PAGE}"]),
        *((rule, False) for rule in ["broken-asset", "/old/", "/old/café", "/docs/*", "a.test", "broken-link #par"]),
        *((rule, False) for rule in ["on /docs/", "broken-link /old/* on /blog/*", "broken-anchor /old/*"]),
    ],
)
def test_a_rule_matches_whole_names(rule, matches):
    rules = ignore.IgnoreRules([rule])
    assert rules.ignores("broken-link", PAGE, TARGET) == matches
    assert (rules.matched, len(rules.unused())) == (matches, not matches)


def test_for_an_issue_of_the_page_itself_the_pattern_names_the_page():
    rules = ignore.IgnoreRules(["/docs/*"])
    assert rules.ignores("missing-title", PAGE, None)
    assert not rules.ignores("duplicate-title", "https://a.test/", PAGE)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_is_read_as_any_editor_saves_it(tmp_path, encoding):
    (path := tmp_path / "ignore").write_bytes(FILE.replace("\n", " \r\n").replace(" on", "\ton").encode(encoding))
    assert ignore.read(path) == ("broken-link /old/* on /docs/a", "missing-h1", "/café")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("orphan\nbroken-links /a", "line 2 of .*: 'broken-links' is no issue. Did you mean 'broken-link'"),
        ("broken-link /a /b", "line 1 of .*: write ISSUE PATTERN on PAGE"),
        ("broken-link /a on", "write ISSUE PATTERN on PAGE"),
        ("broken-link old/page", "A path begins with /"),
        ('""', "is no issue"),
        ('[{"url": "x"}]', "begins like JSON"),
        pytest.param("[" * 100_000, "begins like JSON", id="deep"),
        pytest.param("".join(f"/{n}/*\n" for n in range(1001)), "over the limit of 1,000 rules", id="wildcards"),
        pytest.param("#" * (ignore.MAX_BYTES + 1), "over the limit of 4 MiB", id="large"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, content, cause):
    (path := tmp_path / "ignore").write_text(content)
    with pytest.raises(ValueError, match=cause):
        ignore.read(path)
