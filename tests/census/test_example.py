from tests.sites.support import Site, html, moved
from trawl.core.store import runs


def test_a_new_kind_of_job_is_one_module_and_one_line(tenant, web, run):
    tenant.env["TRAWL_KINDS"] = "ipv6=examples.ipv6"
    web.addresses |= {"new.test": ["2001:db8::1"], "old.test": ["192.0.2.1"]}
    tenant("ipv6", "-", "--name", run, "--resolver", web.resolver, "--workers", 1, stdin="new.test\nold.test\nno.test")
    assert [(each["domain"], each["outcome"], each.get("addresses")) for each in tenant.export(run)] == [
        ("new.test", "ok", ["2001:db8::1"]),
        ("old.test", "ok", []),
        ("no.test", "dns_not_found", None),
    ]


def test_a_new_site_job_is_one_module_and_one_line(tenant, web, run):
    tenant.env["TRAWL_KINDS"] = "mentions=examples.mentions"
    pages = {"/": html("/old", "http://elsewhere.test/", title="Otter, otter"), "/old": moved("/new"), "/new": html()}
    site = Site(web, "river.test", pages)
    words = ["mentions", site.url(), "--phrase", "OTTER", "--name", run, "--delay", 0, "--workers", 1, *web.flags]
    assert f"{run}: 3 URLs in" in tenant(*words).stderr
    found = {path: record.get("mentions") for path, record in site.records(tenant.export(run)).items()}
    assert found == {"/": 2, "/old": None, "/new": 0}
    assert runs.named(tenant.store, run).queue == "sites"
