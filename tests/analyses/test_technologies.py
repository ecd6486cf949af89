"""Trawl's own rules for technologies, and a user's in Wappalyzer's format."""

import json
import re
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.analyses.seeding import site
from trawl.analysis import lexicon
from trawl.analysis.census import fingerprinting
from trawl.analysis.census.fingerprinting import patterns, wappalyzer
from trawl.analysis.census.fingerprinting.patterns import translate
from trawl.core.errors import InputError

RULES = {name: rule for named in lexicon.table("technologies").values() for name, rule in named.items()}
EXAMPLES = tomllib.loads(Path(__file__).with_name("technology_examples.toml").read_text("utf-8"))
NO_PATTERNS = {"has", "cookies", "implies", "meta", "weak", "cdn", "protocol"}


def found(record, fingerprints=None):
    return {each.name: each.version for each in (fingerprints or fingerprinting.load()).detect(record)}


def showing(key, text):
    """A record that has this text where a rule's key looks."""
    if key == "generator" or key.startswith("meta."):
        return {"page": {"meta": [[key.removeprefix("meta."), text]]}}
    places = {
        "cname": {"cname": ["alias.test", text]},
        "csp": site(f"Content-Security-Policy: {text}"),
        "script": {"url": "https://shop.test/", "page": {"scripts": [{"src": text}]}},
        "href": {"page": {"links": [text]}},
        "html": {"page": {"html": text}},
    }
    return places.get(key) or site(f"{key.title()}: {text}")


def test_every_sign_of_every_rule_finds_its_example():
    assert len(RULES) > 300 and set(EXAMPLES) <= set(RULES)
    for name, rule in RULES.items():
        keys = {*rule, *(f"meta.{each}" for each in rule.get("meta", ()))} - NO_PATTERNS
        assert keys == set(EXAMPLES.get(name, ())), name
        for key, (text, *version) in EXAMPLES.get(name, {}).items():
            assert found(showing(key, text)).get(name, "missed") == (version or [None])[0], (name, key)
        lines = [f"{header.upper()}: 1" for header in rule.get("has", ())]
        lines += [f"Set-Cookie: {cookie.replace('*', '7f')}=1; Path=/" for cookie in rule.get("cookies", ())]
        assert all(name in found(site(line)) for line in lines), name
        assert set(rule.get("implies", ())) <= set(RULES), name


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("Server: Apache-Coyote/1.1", {"Apache Tomcat", "Java"}),
        ("Server: OpenBSD httpd", {"OpenBSD httpd"}),
        ("Server: ghs", set()),
        ("Server: httpd", set()),
        ("Server: httpd/2.0", set()),
        ("Server: ECS", set()),
        ("Server: Apache Coyote/1.0", {"Apache Tomcat", "Java"}),
        ("X-Timer: 0.25", set()),
        ("X-Powered-By: PHP/7.2.34-8+ubuntu18.04.1+deb.sury.org+1", {"PHP", "Ubuntu"}),
        ("Set-Cookie: ASPSESSIONIDQATR=1", {"IIS"}),
        ("X-Powered-By: ExpressionEngine and phpunit", set()),
        ("X-Served-By: cache-server-one", set()),
        ("Set-Cookie: note=PHPSESSID=1", set()),
        ("Link: <https://shop.test/nginx>; rel=about", set()),
    ],
)
def test_look_alikes_are_not_found(line, names):
    assert set(found(site(line))) == names


@pytest.mark.parametrize(
    ("key", "text", "name", "version"),
    [
        ("server", "thttpd/2.23beta1 26may2002", "thttpd", "2.23beta1"),
        ("server", "thttpd/2.25b 29dec2003", "thttpd", "2.25b"),
        ("server", "Apache/2.2.3 OpenSSL/1.0.2zf-fips", "OpenSSL", "1.0.2zf"),
        ("server", "Apache/2.4.6-prefork", "Apache", "2.4.6"),
        ("server", "nginx/1.25.3custom", "Nginx", None),
        ("x-powered-by", "PHP/8.3.0RC1", "PHP", "8.3.0RC1"),
        ("x-powered-by", "PHP/8.4.0-dev", "PHP", "8.4.0-dev"),
        ("x-powered-by", "PHP/8.1.2-1ubuntu2.14", "PHP", "8.1.2"),
        ("script", "/uploads/2019/05/jquery.js", "jQuery", None),
    ],
)
def test_a_version_is_whole_or_absent(key, text, name, version):
    assert found(showing(key, text))[name] == version


def test_signs_that_other_software_shows_too_give_no_certainty():
    store = site("X-Amz-Request-Id: 1", "X-Amz-Id-2: 1")
    assert [each.confidence for each in fingerprinting.load().detect(store)] == [50]
    assert [each.confidence for each in fingerprinting.load().detect(site("X-Amzn-Trace-Id: 1"))] == [100]


def test_a_technology_has_its_most_exact_version_and_says_how_it_was_found():
    record = site("X-Generator: Drupal 10", hops=[["Server: cloudflare"]]) | showing("generator", "Drupal 10.2.1")
    drupal, php = fingerprinting.load().detect(record)
    assert drupal[:4] == ("Drupal", "10.2.1", ("CMS",), 100)
    assert drupal.evidence == ("header x-generator", "meta generator")
    assert (php.details()["name"], php.details()["evidence"]) == ("PHP", ["implied by Drupal"])
    assert found({"outcome": "timeout", "headers": None, "cname": None}) == {}
    assert found(site(f"Server: nginx/{'1.' * 99}1")) == {"Nginx": None}


@pytest.fixture
def load(tmp_path):
    def load(rules):
        path = tmp_path / "rules.json"
        path.write_bytes(rules if isinstance(rules, bytes) else json.dumps(rules).encode())
        return fingerprinting.load(path)

    return load


def test_a_users_rules_read_every_kind_of_evidence_and_declare_it(load):
    rules = {
        "Header": {"headers": {"X-Otter": r"^otter/([\d.]+)\;version:\1"}},
        "Cookie": {"cookies": {"Otter_*": "^yes$"}},
        "Meta": {"meta": {"Generator": ["^no$", "^otter"]}},
        "Script": {"scriptSrc": r"^https://shop\.test/js/otter\.js"},
        "Markup": {"html": "<otter-app[^]*?>"},
        "Address": {"url": r"\.test/$"},
        "Alias": {"dns": {"CNAME": r"\.otter\.test$", "MX": "otter"}},
        "Issuer": {"certIssuer": "Otter Trust"},
        "Browser": {"js": {"otter": ""}, "dom": "#otter", "website": "https://otter.test"},
    }
    record = site("x-otter: Otter/1.2", "Set-Cookie: otter_1=yes; Secure", "Server: nginx", url="https://shop.test/")
    record |= {"cname": ["a.otter.test"], "tls": {"issuer_org": "Otter Trust"}}
    record["page"] = {"meta": [["generator", "Otter"]], "scripts": [{"src": "js/otter.js"}], "html": "<otter-app\n>"}
    fingerprints = load(rules)
    assert found(record, fingerprints) == dict.fromkeys({*rules, "Nginx"} - {"Browser"}) | {"Header": "1.2"}
    assert "x-otter" in fingerprints.headers - fingerprinting.load().headers
    assert "tls.issuer_org" in fingerprints.fields
    ignored, blind = fingerprints.warnings()
    assert ignored.endswith("dns.MX (1 rule), js (1 rule), dom (1 rule)") and "1 of 9 rules" in blind
    assert len({fingerprinting.load().version, fingerprints.version, load({"A": {}}).version}) == 3


@pytest.mark.parametrize(
    ("pattern", "value", "version"),
    [
        (r"(\d+)_(\d+)\;version:\1.\2", "3_4", "3.4"),
        (r"otter(-pro)?\;version:\1?Pro:Free", "otter-pro", "Pro"),
        (r"otter(-pro)?\;version:\1?Pro:Free", "otter", "Free"),
        (r"otter(?:/(\d))?\;version:\1?v\1:", "otter/7", "v7"),
        (r"otter(/\d)?\;version:\1\9", "otter", None),
        (r"\;version:2+", "anything", "2+"),
    ],
)
def test_version_templates(load, pattern, value, version):
    assert found(site(f"X-A: {value}"), load({"A": {"headers": {"X-A": pattern}}})) == {"A": version}


def test_confidence_implies_excludes_and_requires(load):
    weak = r"\;confidence:40"
    rules = {
        "Base": {"cats": [1], "headers": {"X-A": weak, "X-B": weak}, "implies": [r"php\;version:8", rf"Loop{weak}"]},
        "Loop": {"implies": "Base"},
        "Plugin": {"headers": {"X-P": ""}, "requires": "Base"},
        "Theme": {"headers": {"X-P": ""}, "requiresCategory": 1},
        "Fork": {"headers": {"X-F": ""}, "excludes": "Nginx"},
        "nginx": {"headers": {"X-V": r"(.+)\;version:\1\;confidence:0"}},
    }
    fingerprints = load({"technologies": rules, "categories": {"1": {"name": "CMS"}}})
    each = fingerprints.detect(site("X-A: 1", "X-A: 2", "X-B: 1", "X-P: 1"))
    assert {one.name: one.confidence for one in each} == {
        "Base": 80,
        "Loop": 40,
        "PHP": 80,
        "Plugin": 100,
        "Theme": 100,
    }
    assert (each[0].categories, each[2].version) == (("CMS",), "8")
    assert found(site("X-P: 1", "X-V: 2"), fingerprints) == {}
    assert found(site("Server: nginx", "X-V: 2"), fingerprints) == {"Nginx": "2"}
    assert found(site("Server: nginx", "X-F: 1"), fingerprints) == {"Fork": None}


def test_a_folder_of_files_with_its_categories(tmp_path):
    folder = tmp_path / "technologies"
    folder.mkdir()
    (tmp_path / "categories.json").write_text('{"7": {"name": "Otters"}}')
    (folder / "a.json").write_text('{"A": {"cats": [7], "headers": {"X-A": ""}, "implies": "B"}}', "utf-8-sig")
    (folder / "b.json").write_text('{"B": {"cats": [8]}}', "utf-16")
    (folder / "._a.json").write_bytes(b"\0\5")
    for path in (tmp_path, folder):
        detected = fingerprinting.load(path).detect(site("X-A: 1"))
        assert [each.categories for each in detected] == [("Otters",), ("Category 8",)]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (b'{"A":\n {"html": "\\d"}}', "line 2.*backslash"),
        (b"\xff\xff\xff", "UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
        ([], "must hold one object"),
        ({}, "has no rules"),
        ({"A": "nginx"}, "'A': a rule must be an object"),
        ({"A": {"headers": ["Server"]}}, "headers must be an object"),
        ({"A": {"html": {"a": "b"}}}, "html must be a text"),
        ({"A": {"headers": {"Server": "(open"}}}, r"'A': headers.Server: the pattern \(open cannot be used"),
        ({"A": {"html": r"a\;confidence:high"}}, "confidence must be a number"),
        ({"A": {"html": "((a{999}){999}){999}"}}, "counted repeats"),
        ({"A": {"html": "(" * 2000 + ")" * 2000}}, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(load, rules, message):
    with pytest.raises(InputError, match=f"rules.json.*{message}"):
        load(rules)


def test_a_missing_empty_or_huge_source_is_refused(tmp_path, load, monkeypatch):
    with pytest.raises(InputError, match=r"cannot read .*nothing"):
        fingerprinting.load(tmp_path / "nothing")
    with pytest.raises(InputError, match=r"no \.json file"):
        fingerprinting.load(tmp_path)
    monkeypatch.setattr(wappalyzer, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="come to more than"):
        load({"A": {"html": "otter"}})


def test_a_catastrophic_pattern_is_switched_off_and_the_other_rules_go_on(load, monkeypatch):
    monkeypatch.setattr(patterns, "TIMEOUT", 0.02)
    monkeypatch.setattr(patterns, "ALLOWANCE", 0.05)
    fingerprints = load({"Slow": {"headers": {"X-A": "^(a|aa)+$"}}})
    for length in range(80, 200):
        assert found(site(f"X-A: {'a' * length}!", "Server: nginx"), fingerprints) == {"Nginx": None}
    (warning,) = fingerprints.warnings()
    assert warning.startswith("Slow: the pattern ^(a|aa)+$ is too slow and was switched off")


@pytest.mark.parametrize(
    ("pattern", "fits", "misfits"),
    [
        (r"^(?<q>['x])a\k<q>", "'a'", "'ax"),
        (r"a[^]b", "a\nb", "ab"),
        (r"a[]|b", "b", "a"),
        (r"^[\w-.]+$", "a-b.c", "a,b"),
        (r"^[[:a]$", "[", "b"),
        (r"\e\A\/\p", "eA/p", "e/p"),
        (r"^a{,2}{e}", "a{,2}{e}", "aa"),
        (r"^\d$", "7", "٧"),
        (r"a$", "A", "a\n"),
        (r"(?<=a+)b\cJ\u0041", "aab\nA", "b\nA"),
    ],
)
def test_patterns_mean_what_they_do_in_javascript(pattern, fits, misfits):
    compiled = patterns.UserPattern(pattern)
    assert (compiled.version_in(fits), compiled.version_in(misfits)) == ("", None)
    assert any(literal in fits.lower() for literal in compiled.literals)


ATOMS = st.sampled_from(["a", "B", "ab", r"\.", ".", "(a|b)", "(?:ab)", "[ab]", r"\x61", "(?!b)a", "|a"])
PATTERNS = st.lists(st.tuples(ATOMS, st.sampled_from(["", "", "?", "*", "+?", "{0,2}"])).map("".join), max_size=4)


@given(PATTERNS.map("".join), st.lists(st.text("aAb.", max_size=5), min_size=10, max_size=10))
def test_the_literal_that_screens_texts_never_hides_a_match(pattern, texts):
    source, literals = translate(pattern)
    for text in filter(re.compile(source, re.IGNORECASE).search, texts):
        assert any(literal in text.lower() for literal in literals)
