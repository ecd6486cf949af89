"""What restrains a run outlasts a command that does not name it."""

from tests.sites.support import Site, html
from trawl.core.store import runs


def test_a_census_keeps_its_exclusions_pace_and_name_and_lists_what_changes(tenant, run):
    (tenant.folder / "hosts.txt").write_text("a.test\nb.test\n")
    (tenant.folder / "out.txt").write_text("b.test\n")
    (tenant.folder / "none.txt").write_text("")

    def census(*flags):
        said = tenant("census", "hosts.txt", "--name", run, "--detach", *flags).stderr
        options = runs.named(tenant.store, run).options
        return said, [options[name] for name in ("exclude", "rate", "agent", "per_address", "allow_private")]

    secret = ["--header", "X-Key: hush-hush"]
    census("--exclude-file", "out.txt", "--rate", 5, "--agent", "Me", "--per-address", 2, "--allow-private", *secret)
    said, options = census("--rate", 50)
    assert options == [["b.test"], 50, "Me", 2, False]
    for line in ("Changed: --rate from 5 to 50", "Changed: --allow-private from on to off", "Kept: --exclude-file"):
        assert line in said
    assert "Kept: --header" in said and "hush" not in said
    assert census("--exclude-file", "none.txt", "--per-address", 16)[1] == [[], 50, "Me", 16, False]


def test_a_finished_crawl_goes_further_but_not_where_it_was_told_not_to(trawl, web, run):
    site = Site(web, "a.test", {"/": html("/a", "/admin", "/b")})
    spider = ["spider", site.url(), "--name", run, "--delay", 0, *web.flags]
    trawl(*spider, "--max", 2, "--exclude", "/admin", "--agent", "Me")
    trawl(*spider)
    assert set(site.asked) == {"/", "/a", "/b"}
    assert {request.headers["User-Agent"] for request in site.requests} == {"Me"}
    trawl(*spider, "--exclude", "")
    assert "/admin" in site.asked
