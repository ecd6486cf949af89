"""A real census of hosts that redirect or dangle, and its export with less and less in it."""

import json

from tests.net.test_certificates import zone
from tests.support.pki import issue, serving
from tests.support.web import redirect
from trawl.analysis.base import Query
from trawl.core.records import schema_of
from trawl.core.records.census import CensusRecord
from trawl.core.store import runs
from trawl.demo.loopback import Response
from trawl.operations import changes, importing

REQUIRED = {"domain", "outcome", "fetched_at", "url", "status", "headers"}
GOOD = [("Strict-Transport-Security", "max-age=31536000"), ("Set-Cookie", "a=1")]


def test_a_census_sees_its_own_hosts_and_an_import_that_lacks_a_field_is_no_change(trawl, web, run, tmp_path):
    root = issue("Root", authority=True)
    web.ca_file.write_bytes(root.pem)
    answers = {
        "sso.corp.test": redirect("https://login.idp.test/"),
        "login.idp.test": lambda _: Response(200, GOOD),
        "loop.corp.test": redirect("/"),
        "wall.corp.test": lambda _: Response(403, [("cf-mitigated", "challenge")]),
        "bad.corp.test": lambda _: Response(200, GOOD),
    }
    for host, answer in answers.items():
        web.add(host, answer)
        days = (-88, 2) if host == "sso.corp.test" else (-1, 89)
        web.certificates[host] = serving(issue(host, None if host == "bad.corp.test" else root, days=days))
    zone(web, {"shop.corp.test": "shop.gone.test"})
    trawl("census", "-", "--name", run, *web.census_flags, stdin="\n".join([*answers, "shop.corp.test"]))

    assert [each["domain"] for each in trawl.export(run, "--where", "expires:<7d is:offsite")] == ["sso.corp.test"]
    assert "Not graded: it redirects to another site" in trawl("show", run, "sso.corp.test").stdout
    assert "dangling" in trawl("show", run, "shop.corp.test").stdout

    store, records = trawl.store, trawl.export(run)
    original = runs.named(store, run)

    def imported(name, kept):
        (path := tmp_path / name).write_text("\n".join(map(json.dumps, kept)))
        with importing.open_export(str(path)) as file:
            return importing.import_run(store, file, f"{run}-{name}")

    def rows(one, other):
        return [*changes.between(Query(store, one), other).rows(), *changes.between(Query(store, other), one).rows()]

    for number, lacking in enumerate([{"tls"}, {"hops"}, schema_of(CensusRecord).keys() - REQUIRED]):
        twin = imported(str(number), ({name: each[name] for name in each.keys() - lacking} for each in records))
        assert rows(twin, original) == [], lacking
        assert "bad certificate" not in trawl("show", twin.name, "login.idp.test").stdout
    assert "not recorded" in trawl("find", twin.name, "redirects:0", code=2).stderr

    part = imported("slice", trawl.export(run, "--where", "domain:idp.test"))
    assert rows(part, original) == []
    diff = trawl("analyze", part.name, "diff", "--against", run)
    assert "vanished" not in diff.stdout and "Not compared: 5 domains" in diff.stderr
