"""Jobs and schedules that arrive over HTTP. No worker serves the app in this process, so nothing is fetched."""

import gzip
import io
from pathlib import Path

import click
import pytest

from examples.mentions import MentionsOptions, MentionsPlan
from tests.schedules.test_delivery import queue_digest
from tests.schedules.test_tending import Nightly
from tests.support.inboxes import Webhook
from tests.support.pages import AS_BROWSER, MARKUP, parsed, texts
from trawl.core.store import runs
from trawl.core.store.lists import inputs
from trawl.core.store.schedules import records
from trawl.plugin import JobCommand, JobSpec
from trawl.web.app import create_app

RUNS, SCHEDULES = "/api/v1/runs/", "/api/v1/schedules/"
CENSUS, SPIDER = {"kind": "census", "list": ["a.test"]}, {"kind": "spider", "seeds": ["a.test"]}
NIGHTLY = {"name": "nightly", "cron": "0 0 29 2 *"}
KINDS = "words=examples.words,ipv6=examples.ipv6,mentions=examples.mentions"


@click.command(cls=JobCommand, options=MentionsOptions)
@click.argument("site")
@click.option("--more", type=click.File(), multiple=True)
@click.option("--most")
@click.option("--log")
def opener(options, launch, site, more, most, log):
    paths = [*(each.read().strip() for each in more), *([Path(most).read_text()] if most else [])]
    return JobSpec(MentionsPlan("opener", [f"https://{site}/{path}" for path in paths], options), launch)


def domains(store, name):
    return [domain for piece in inputs.stored(store, runs.named(store, name)) for domain in piece.domains]


def upload(content, name):
    return io.BytesIO(content), name


def test_a_job_is_started_from_json_or_an_upload(client, store):
    answer = client.post(RUNS, json={"kind": "census", "list": ["a.test", "b.test", "?"], "rate": 200, "www": False})
    assert (answer.status_code, answer.json["state"], answer.json["total"]) == (201, "running", 2)
    assert client.get(answer.location).json["name"] == answer.json["name"]
    assert "no worker is alive" in answer.json["waiting"][0]
    assert "1" in answer.json["notes"][0] and "trawl-" not in answer.text
    options = runs.named(store, answer.json["name"]).options
    assert (options["rate"], options["www"], options["allow_private"]) == (200, False, False)

    packed = upload(gzip.compress("1,bücher.test\n2,b.test".encode()), "../../é top.csv.gz")
    sent = {"kind": "census", "list": packed, "name": "top", "per-address": "4", "ports": ["80", "443"], "rate": ""}
    assert client.post(RUNS, data=sent).status_code == 201
    run = runs.named(store, "top")
    assert (run.source["list"], run.options["per_address"], run.options["ports"]) == ("é_top.csv.gz", 4, [80, 443])
    assert len(domains(store, "top")) == 4

    large = "\n".join(f"site-{number}.test" for number in range(50_000))
    sent = {"kind": "census", "list": large, "limit": 3}
    assert client.post(RUNS, data=sent, content_type="multipart/form-data").json["total"] == 3


def test_bad_input_is_refused_by_its_keyword(client, store, tmp_path):
    (tmp_path / "hosts.txt").write_text("secret.test")
    path = str(tmp_path / "hosts.txt")
    refused = [
        ({}, "kind"),
        ({"kind": ["census"]}, "kind"),
        ({"kind": "census"}, "list"),
        *((CENSUS | {"list": each}, "list") for each in (path, [path], "-", [], " ", 7, [1], {"a": 1}, "\ud800")),
        (CENSUS | {"ca_file": path}, "ca_file"),
        *((CENSUS | {"rate": each}, "rate") for each in ("fast", -1, [1], 10**400, True)),
        (CENSUS | {"rat": 1}, "rat"),
        (CENSUS | {"name": "a/b"}, "name"),
        (CENSUS | {"column": "\ud800"}, "column"),
        (CENSUS | {"header": "Authorization hunter2"}, "header"),
        *((CENSUS | {each: True}, each) for each in ("allow_private", "dry_run", "detach")),
        (CENSUS | {"resolver": "127.0.0.1"}, "resolver"),
        (CENSUS | {"workers": 200}, "workers"),
        (SPIDER | {"seeds": ["ftp://me:hunter2@a.test"]}, "seeds"),
        (SPIDER | {"include": "x" * 300_000}, "include"),
        (SPIDER | {"junit": str(tmp_path / "out.xml")}, "junit"),
        (SPIDER | {"fail_on": "error"}, "fail_on"),
        ({"kind": "warm", "seed": "a.test", "min_hit_rate": 0.9}, "min_hit_rate"),
        ({"kind": "posts", "blog": "a.test", "output": "-"}, "output"),
        ({"kind": "posts", "blog": "a.test", "wayback_url": "http://a.test"}, "wayback_url"),
    ]
    for sent, keyword in refused:
        answer = client.post(RUNS, json=sent)
        assert (answer.status_code, list(answer.json.get("details", ()))) == (400, [keyword]), (keyword, answer.text)
        assert "secret.test" not in answer.text and "hunter2" not in answer.text
    assert client.post(RUNS, json=CENSUS | {"rate": 0, "retries": 99}).json["details"].keys() == {"rate", "retries"}
    assert client.post(RUNS, json=[]).status_code == 400
    assert "not a public address" in client.post(RUNS, json=SPIDER | {"seeds": ["127.0.0.1:9"]}).json["message"]
    as_form = {"data": '{"kind": "census"}', "content_type": "application/x-www-form-urlencoded"}
    assert client.post(RUNS, **as_form).status_code == 415
    assert client.post(RUNS, data="a.test", content_type="text/plain").status_code == 415
    assert "16 MiB" in client.post(RUNS, json=CENSUS | {"list": "a" * 2**24}).json["message"]
    assert client.post(RUNS, json=CENSUS, headers={"Origin": "http://other.test"}).status_code == 403
    assert client.post("/new/census", data=CENSUS, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    assert not runs.select(store)


def test_a_list_refuses_a_parameter_that_it_would_not_heed(client):
    run = f"{RUNS}{client.post(RUNS, json=SPIDER).json['name']}"
    asked = [
        "/records/?where=x",
        "/records/?public=true",
        "/changes/?q=x",
        "/changes/?fail_on=x",
        "/analyses/slow/?q=x",
    ]
    for url in [f"{RUNS}?state=done", f"{SCHEDULES}?kind=warm", *(run + each for each in asked)]:
        answer = client.get(url)
        assert answer.status_code == 400 and "no such parameter" in answer.text, url


def test_no_host_is_trusted_now_or_when_a_schedule_fires(client, store, tmp_path):
    for sent in (
        SPIDER,
        {"kind": "warm", "seed": "a.test", "asset_host": "b.test"},
        {"kind": "posts", "blog": "a.test"},
    ):
        assert client.post(RUNS, json=sent).status_code == 201
    assert client.post(SCHEDULES, json=NIGHTLY | SPIDER).status_code == 201
    assert client.post(f"{SCHEDULES}nightly/run/").status_code == 202
    Nightly(store, tmp_path).tend()
    assert [(run.options["trusted"], run.options["allow_private"]) for run in runs.select(store)] == [([], False)] * 4

    allowing = create_app(store, allow_private=True).test_client()
    for name, sent in {"on": {"resolver": "127.0.0.1"}, "off": {"allow_private": False}}.items():
        assert allowing.post(RUNS, json=SPIDER | sent | {"name": name}).status_code == 201
        assert runs.named(store, name).options["allow_private"] is (name == "on")


def test_a_run_that_has_ended_is_replaced_only_if_that_is_asked(client, store):
    name = client.post(RUNS, json=CENSUS).json["name"]
    assert client.post(RUNS, json=CENSUS).json["notes"] == [f"Carrying on with run {name}"]
    first = runs.named(store, name)
    runs.update(store, first.id, state="done", finished_at=store.now())
    again = client.post(RUNS, json=CENSUS)
    assert (again.status_code, "nothing was started" in again.json["message"]) == (409, True)
    page = client.post("/new/census", data={"list": "a.test", "www": "on"}, headers=AS_BROWSER)
    assert (page.status_code, texts(page, ".finished .actions > *")) == (409, ["See its results", "Run it again"])
    assert client.post(RUNS, json=CENSUS | {"fresh": True}).status_code == 201
    assert runs.named(store, name).id != first.id
    client.post(f"/runs/{name}/cancel")
    assert client.post(RUNS, json=CENSUS).status_code == 409


def test_a_schedule_is_added_listed_run_and_removed(client, store, tmp_path):
    files = {"list": upload(b"a.test\nb.test", "l.txt"), "exclude_file": upload(b"b.test", "l.txt")}
    added = client.post(SCHEDULES, data=NIGHTLY | files | {"kind": "census", "header": "X-Key: hunter2", "keep": 3})
    assert (added.status_code, added.json["keep"]) == (201, 3)
    assert added.json["command"] == "census l.txt --header 'X-Key: ***' --exclude-file 2-l.txt"
    listed = client.get(SCHEDULES)
    assert listed.json["schedules"] == [client.get(added.location).json]
    assert "hunter2" not in added.text + listed.text + client.get("/series/nightly").text
    assert "no retry worker is alive" in client.get("/series/nightly").text

    assert client.post(f"{SCHEDULES}nightly/run/").status_code == 202
    Nightly(store, tmp_path).tend()
    [run] = runs.select(store)
    assert (domains(store, run.name), run.options["exclude"]) == (["a.test", "b.test"], ["b.test"])

    assert client.post(SCHEDULES, json=NIGHTLY | CENSUS).status_code == 409
    assert client.post(SCHEDULES, json=NIGHTLY | CENSUS | {"replace": True}).status_code == 201
    assert client.post(SCHEDULES, json=NIGHTLY | SPIDER | {"name": "gate", "fail_on": "error"}).status_code == 201
    assert records.named(store, "gate").job.has_checks
    bad = {"name": "a/b", "cron": "soon", "timezone": "Mars", "keep": 0, "notify": [{}], "rate": "x"}
    assert client.post(SCHEDULES, json=CENSUS | bad).json["details"].keys() == bad.keys()
    for keyword, value in {"where": "no:such", "series": "other", "list": "-", "cron": None}.items():
        answer = client.post(SCHEDULES, json=NIGHTLY | CENSUS | {"name": "new", keyword: value})
        assert list(answer.json["details"]) == [keyword]
    assert [client.delete(added.location).status_code for _ in range(2)] == [204, 404]


def test_a_notification_reaches_no_file_and_no_private_address(client, store, tmp_path):
    def add(app, address):
        return app.post(SCHEDULES, json=NIGHTLY | CENSUS | {"notify": address, "replace": True})

    allowing, slack = create_app(store, allow_private=True).test_client(), "slack://T1/B2/hunter2"
    with Webhook() as hook:
        host = hook.origin.removeprefix("http://")
        local = [hook.url, hook.url.replace("127.0.0.1", "localhost"), f"json://{host}/hunter2", "syslog://"]
        local += [f"mailto://{host}?from=a@a.test&to=b@a.test", "mailtos://me:hunter2@gmail.com?smtp=localhost"]
        for address in local:
            answer = add(client, address)
            assert "--allow-private" in answer.json["details"]["notify"][0] and "hunter2" not in answer.text
        for address in (f"{slack}?template={tmp_path}/t", "https://hooks.slack.com/services/T1/B2/c?a=1;TEMPL%41TE=t"):
            assert "only these parameters" in add(allowing, address).json["message"]
        assert add(client, [slack, "mailtos://me:hunter2@gmail.com?to=b@a.test"]).json["addresses"] == 2

        store.db.schedules.update_one({}, {"$set": {"notify": [hook.url]}})  # as if its name had come to lead there
        queue_digest(store, "news")
        nightly = Nightly(store, tmp_path)
        nightly.tend()
        assert hook.paths == [] and "private address" in nightly.status.warnings[0]
        assert add(allowing, hook.url).status_code == 201
        nightly.tend()
        assert [each["message"] for each in hook.received] == ["news"]


def test_a_guarded_webhook_that_is_public_is_reached(client, store, tmp_path, monkeypatch):
    monkeypatch.setattr("trawl.operations.schedules.webhooks.is_global", lambda address: address == "127.0.0.1")
    with Webhook() as hook:
        assert client.post(SCHEDULES, json=NIGHTLY | CENSUS | {"notify": hook.url}).status_code == 201
        queue_digest(store, "news")
        Nightly(store, tmp_path).tend()
    assert [each["message"] for each in hook.received] == ["news"]


def test_a_plug_in_gets_content_and_never_a_file_of_the_server(client, store, tmp_path, monkeypatch):
    monkeypatch.setenv("TRAWL_KINDS", f"opener={__name__}")
    monkeypatch.chdir(tmp_path)
    Path("secret").write_text("hunter2")
    job = {"kind": "opener", "site": "a.test"}
    paths = [
        "secret",
        "./secret",
        f"{tmp_path}/secret",
        f"/{tmp_path}/secret",
        f"../{tmp_path.name}/secret",
        "~/x",
        "-",
    ]
    for sent in [*({"most": each} for each in paths), {"phrase": "--most=secret"}, {"log": "new"}]:
        for route, more in ((RUNS, {}), (SCHEDULES, NIGHTLY)):
            assert client.post(route, json=job | sent | more).json["details"].keys() == sent.keys()
    assert client.post(RUNS, json=job | {"more": "secret", "phrase": "/blog/", "name": "one"}).status_code == 201
    assert runs.named(store, "one").source["seeds"] == ["https://a.test/secret"]
    added = client.post(SCHEDULES, data=job | NIGHTLY | {"more": [upload(b"1", "a.txt"), upload(b"2", "b.txt")]})
    assert added.json["command"] == "opener a.test --more a.txt --more b.txt"


@pytest.mark.parametrize(
    ("kind", "typed"),
    [("words", {"seeds": "a.test", "within": "main"}), ("mentions", {"seeds": "a.test"}), ("ipv6", {"path": "a.test"})],
)
def test_the_examples_are_started_and_scheduled_from_their_forms(store, tmp_path, monkeypatch, kind, typed):
    monkeypatch.setenv("TRAWL_KINDS", KINDS)
    client = create_app(store).test_client()
    assert kind in texts(client.get("/new"), ".tiles b")
    first = parsed(client.get(f"/new/{kind}")).css(".job > .grid [name]")
    assert typed.keys() <= {each.attributes["name"] for each in first}
    assert client.post(f"/new/{kind}", data=typed | {"name": "once"}).location == "/runs/once"
    assert client.post(f"/new/{kind}", data=typed | NIGHTLY).location == "/series/nightly"
    client.post("/series/nightly/run")
    Nightly(store, tmp_path).tend()
    found = [(run.kind, run.state, run.options.get("trusted", [])) for run in runs.select(store)]
    assert found == [(kind, "running", [])] * 2


def test_a_form_comes_back_as_typed_but_for_its_secrets_and_uploads(client, store):
    typed = {"rate": MARKUP, "paths": "/é\r\n\t/b", "page": "on", "header": "X-Key: hunter2", "name": "top"}
    page = client.post("/new/census", data=typed | {"list": upload(b"a.test", "top.csv")})
    form = parsed(page)
    assert page.status_code == 400 and "hunter2" not in page.text and not form.css("main script")
    assert [each.attributes["value"] for each in form.css("[aria-invalid]")] == [MARKUP]
    assert form.css_first("#field-paths").text() == "/é\n\t/b"
    ticked = {each.attributes["name"]: each.attributes.get("value", "on") for each in form.css("[checked]")}
    assert ticked.keys() == {"page", "list.held", "header.held"}

    lost = client.post("/new/census", data=ticked | {"header.held": "gone"})
    assert texts(lost, ".cause") == ["It is held no longer, so give it again."]
    assert client.post("/new/census", data=ticked | {"name": "top"}).location == "/runs/top"
    options = runs.named(store, "top").options
    assert (options["headers"], options["page"], options["www"]) == ([["X-Key", "hunter2"]], True, False)
    assert domains(store, "top") == ["a.test"]

    page = client.post("/new/spider", data={"seeds": "https://me:hunter2@a.test", "keep": "3"})
    assert "hunter2" not in page.text
    assert [each.attributes["name"] for each in parsed(page).css("[aria-invalid]")] == ["name", "cron"]
    page = client.post("/new/spider", data={"seeds": "a.test\nftp://me:hunter2@a.test"})
    assert "hunter2" not in page.text and texts(page, ".cause")[0].endswith("not sent back, so give it again.")
