"""The overview and the metrics, without a browser."""

from dataclasses import replace

import pytest
from prometheus_client.parser import text_string_to_metric_families
from selectolax.lexbor import LexborHTMLParser

from trawl.core.store import runs
from trawl.core.store.connections import Store
from trawl.core.store.queue import ledger
from trawl.core.store.status import history, survey
from trawl.core.store.status.history import Sample
from trawl.web import chart
from trawl.web.app import create_app


def text_of(answer, selector):
    return " ".join(LexborHTMLParser(answer.text).css_first(selector).text().split())


def figures(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def test_an_empty_fleet_says_how_to_begin(client):
    assert "trawl demo" in text_of(client.get("/"), "#runs")
    assert "trawl up" in text_of(client.get("/"), "#workers")


def test_a_run_shows_progress_rate_time_left_and_obstacles(store, client, seed):
    run = seed("top", done=3, parked=1, pending=6, cause="Traceback:\n  somewhere\nValueError: <b>\x1b")
    now = store.now().timestamp() + 3600  # fresh, however slow this machine
    store.db.history.insert_one({"_id": run.id, "at": now, "samples": [[now - 2, 36, 30], [now, 40, 30]]})
    page = client.get("/")
    card = text_of(page, f"#run-{run.id}")
    for fact in ("of 100 domains 40 40%", "a second2 ", "left30 s", "ok 30", "failed 10", "no worker is alive"):
        assert fact in card
    assert text_of(page, "#letters summary") == r"ValueError: <b>\x1b"

    shown = figures(client)
    assert shown["trawl_run_size", "census", "top"] == 100
    assert shown["trawl_run_outcomes", "census", "ok", "top"] == 30
    assert shown["trawl_run_dead_letters", "census", "top"] == shown["trawl_run_obstacles", "census", "top"] == 1
    assert shown["trawl_run_state", "census", "top", "running"] == shown["trawl_server_up", "redis"] == 1


def test_requeue_works_without_scripts(store, client, seed):
    run = seed("top", parked=2)
    form = LexborHTMLParser(client.get("/").text).css_first("#letters form")
    batch = form.css_first("input").attributes["value"]
    answer = client.post(form.attributes["action"], data={"batch": batch}, headers={"Accept": "text/html"})
    assert (answer.status_code, answer.location) == (303, "/")
    assert ledger.get(store, batch).state == "queued"
    assert client.post(f"/runs/{run.id}/requeue").text == "Requeued 1 batch of top."
    assert client.post("/runs/deleted/requeue").status_code == 404


def test_a_large_run_is_not_added_up_for_each_look(store, seed):
    run = seed("top", done=survey.FEW_BATCHES, pending=1)
    watcher = survey.Survey()

    def done():
        return watcher.runs(store)[0][1].done

    assert done() == 1000  # no retry worker has taken a sample
    history.record(store, run.id, store.now(), {"ok": 990})
    store.db.history.update_one({"_id": run.id}, {"$inc": {"at": 3600}})  # fresh, however slow this machine
    assert done() == 990
    runs.pause(store, run.id)
    assert done() == 1000
    store.db.batches.update_one({"_id": f"{run.id}-0"}, {"$set": {"counts.ok": 11}})
    assert done() == 1000
    runs.activate(store, run.id, [runs.State.PAUSED])
    runs.pause(store, run.id)
    assert done() == 1001


@pytest.mark.parametrize("away", ["mongodb", "redis"])
def test_a_server_that_is_away_costs_only_its_own_part(store, seed, tmp_path, away):
    seed("top", pending=1)
    nowhere = {
        "mongodb": {"external_mongo": "mongodb://u:hunter2@%2Fnowhere%2Fmongo.sock/t?timeoutMS=50"},
        "redis": {"external_redis": f"unix://:hunter2@{tmp_path}/redis.sock"},
    }
    broken = Store(replace(store.settings, **nowhere[away]))
    client = create_app(broken).test_client()
    page, health = client.get("/"), client.get("/healthz")
    assert "no database" in text_of(page, "#trouble-1")
    assert ('id="runs"' in page.text, 'id="workers"' in page.text) == (away == "redis", away == "mongodb")
    assert (health.status_code, health.json[away]) == (503, False)
    assert figures(client)["trawl_server_up", away] == 0
    assert "hunter2" not in page.text + client.get("/rq/").text + client.get("/rq/0/data/queues.json").text
    broken.close()


def test_the_chart_shows_rates_and_a_standstill():
    samples = [Sample(0, 0, 0), Sample(3, 300, 150), Sample(6, 450, 300)]
    drawn = chart.of_samples(samples, now=6)
    assert (drawn.seconds, drawn.top) == (6, 100)
    assert drawn.done == "0,100 0,0 300,0 300,50 600,50 600,100"
    assert drawn.ok == "0,100 0,50 300,50 300,50 600,50 600,100"
    assert chart.of_samples(samples, now=60).done.endswith("60,100 600,100 600,100")
    assert chart.of_samples(samples[:1], now=6) is None


def test_the_chart_stays_small_and_ignores_counts_that_a_requeue_lowered():
    drawn = chart.of_samples([Sample(3 * n, 30 * (n % 300), 0) for n in range(600)], now=1800)
    heights = [int(point.split(",")[1]) for point in drawn.done.split()]
    assert len(heights) <= 2 * chart.MAX_STEPS + 4
    assert (drawn.top, min(heights), max(heights)) == (10, 0, 100)
