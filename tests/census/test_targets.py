"""A census with several targets for a domain, from the list to the export and the analyses."""

import json

from trawl.demo.loopback import Response

SECRET = "s3cr3t-value"


def test_the_targets_of_one_domain_are_stored_counted_requeued_and_compared_apart(trawl, web, tmp_path, run):
    release = {"/": "1", "/admin": "1"}

    def site(request):
        if request.path not in release:
            return None
        headers = [("X-Release", release[request.path]), ("X-Echo", request.headers["X-Token"] or "")]
        return Response(200, headers + [("X-Admin", "yes")] * (request.path == "/admin"), b"<title>Home</title>")

    web.add("a.test", site)
    (tmp_path / "list").write_text("a.test\nA.test\nprivate.test\n")
    (tmp_path / "opt-outs").write_text("private.test\n")
    words = ["census", tmp_path / "list", "--paths", "/,/admin,/late", "--page", "--check-http", "--retries", 0]
    words += ["--header", f"X-Token: {SECRET}", "--exclude-file", tmp_path / "opt-outs", *web.census_flags]
    said = trawl(*words, "--name", run).stderr
    assert f"{run}: 6 targets in" in said

    def rows():
        return [(each["domain"], each["target"], each["rank"], each["outcome"]) for each in trawl.export(run)]

    assert rows() == [
        ("a.test", "a.test", 1, "ok"),
        ("a.test", "a.test/admin", 1, "ok"),
        ("a.test", "a.test/late", 1, "reset"),
        *[("private.test", f"private.test{path}", 2, "blocked") for path in ("", "/admin", "/late")],
    ]

    release["/late"] = "1"
    web.requests.clear()
    trawl("requeue", run, "--outcome", "reset")
    trawl.await_done(run)
    assert [(each.path, each.headers["X-Token"]) for each in web.requests] == [("/late", SECRET), ("/late", None)]
    late = trawl.export(run)[2]
    assert (late["target"], late["title"], late["http"]["to_https"]) == ("a.test/late", "Home", False)
    assert trawl.progress(run).outcomes == {"ok": 3, "blocked": 3}
    assert SECRET not in said + trawl("export", run).stdout + trawl("status", run, "--json").stdout

    release["/admin"] = "2"
    trawl(*words, "--name", f"{run}-later")
    changes = json.loads(trawl("analyze", f"{run}-later", "diff", "--against", run, "--json").stdout)
    assert [(row["name"], row["sites"], row["changed"], row["examples"]) for row in changes] == [
        ("x-release", 3, 1, ["a.test/admin"])
    ]
    values = trawl("analyze", run, "values", "--header", "x-admin")
    assert "a.test/admin" in values.stdout
    assert "6 targets, of which 3 answered; each counts as a site" in values.stdout + values.stderr


def test_head_asks_each_target_and_shows_the_page_and_port_80(trawl, web):
    web.add("a.test", lambda request: Response(body=b"<title>\x1b[2J%b</title>" % request.path.encode()))
    shown = trawl("head", "a.test", "--paths", "/,/b", "--page", "--check-http", *web.census_flags).stdout
    assert shown.index("200 https://a.test/ ") < shown.index("200 https://a.test/b ") < shown.index("/b; 0 scripts)")
    assert "(port 80: does not lead to HTTPS: 200 http://a.test/b)" in shown
    assert "\x1b" not in shown


def test_an_unquoted_header_is_refused_without_showing_it(trawl, tmp_path):
    for words in (["census", tmp_path], ["head", "a.test"]):
        refusal = trawl(*words, "--header", "Authorization:Bearer", SECRET, code=2).stderr
        assert "quote a value" in refusal and SECRET not in refusal
