"""The certificates and aliases of earlier hops and of failed hosts come through an export and an import."""

from tests.net.test_certificates import zone
from tests.support.web import own_name, redirect
from trawl.core.store import runs
from trawl.operations.exporting import export
from trawl.operations.importing import import_run, open_export


def test_in_every_format(trawl, web, run, tmp_path):
    zone(web, {"sso.test": "idp.test", "shop.test": "gone.test"})
    for host, site in {
        "sso.test": redirect("https://idp.test/"),
        "idp.test": own_name,
        "mute.test": lambda _: None,
    }.items():
        web.add(host, site)
    (tmp_path / "list").write_text("sso.test\nshop.test\nmute.test\n")
    trawl("census", tmp_path / "list", "--name", run, "--retries", 0, *web.census_flags)
    sso, shop, mute = records = trawl.export(run)
    assert (sso["hops"][0]["cname"], sso["hops"][0]["tls"]["names"]) == (["idp.test"], ["sso.test"])
    assert (shop["cname"], mute["tls"]["names"]) == (["gone.test"], ["mute.test"])
    for format_name in ("jsonl", "csv", "parquet"):
        with (tmp_path / "set").open("wb") as stream:
            export(trawl.store, runs.named(trawl.store, run), format_name, stream)
        with open_export(str(tmp_path / "set")) as file:
            import_run(trawl.store, file, f"{run}-{format_name}")
        assert facts(trawl.export(f"{run}-{format_name}")) == facts(records)


def facts(records):
    """Parquet has no way to tell a null from a field that was left out."""
    heads = [head for record in records for head in (*record["hops"], record)]
    return [(head["cname"], {k: v for k, v in (head["tls"] or {}).items() if v is not None}) for head in heads]
