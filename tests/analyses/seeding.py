"""Census runs made from given headers, without a crawl."""

import secrets
from datetime import UTC, datetime

from trawl.analysis.base import Query, analyses_of
from trawl.core.jobs.census import CensusOptions
from trawl.core.store import runs
from trawl.core.store.connections import insert_new

# In pieces, so that no scanner takes this file for a leak.
AWS = "AKIA" + "Q7RZK2M4XWPL5TNB"
GITHUB = "ghp" + "_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
JWT = "eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiJvdHRlciJ9" + ".c2lnbmF0dXJlLW9mLW90dGVy"


def site(*lines, hops=(), **fields):
    """A result, from lines such as "Server: nginx"."""

    def pairs(head):
        return [[name, value.strip()] for name, _, value in (line.partition(":") for line in head)]

    headers = pairs(lines)
    result = {"outcome": "ok", "status": 200, "headers": headers, "tls": {"verified": True}}
    result["names"] = list(dict.fromkeys(name.lower() for name, _ in headers))
    if hops:
        result["hops"] = [{"url": "https://hop.test/", "status": 301, "headers": pairs(hop)} for hop in hops]
    return result | fields


def add(store, run, results):
    first = run.collection(store).count_documents({})
    documents = []
    for position, result in enumerate(results, first):
        known = {"_id": position, "domain": f"s{position}.test", "rank": position + 1, "fetched_at": datetime.now(UTC)}
        url = f"https://{result.get('domain', known['domain'])}/"
        documents.append(known | ({"url": url} if "headers" in result else {}) | result)
    insert_new(run.collection(store), documents)


def census(store, results, state="done", total=None, kind="census"):
    run = runs.create(store, f"run-{secrets.token_hex(4)}", kind, "census", CensusOptions(), {})
    runs.pause(store, run.id)  # or the retry worker would take it for finished
    add(store, run, results)
    tally = {"ok": len(results)} if state == "done" else None
    ended = {"finished_at": store.now()} if state in runs.ENDED else {}
    runs.update(store, run.id, state=state, planned=True, total=total or len(results), tally=tally, **ended)
    return runs.by_id(store, run.id)


def named(**records):
    return [record | {"domain": name.replace("_", ".")} for name, record in records.items()]


def night(store, series, **records):
    """The next run of a series. `_` in a keyword stands for the dot of a domain."""
    run = census(store, named(**records))
    runs.update(store, run.id, series=series)
    return runs.by_id(store, run.id)


def ask(store, run, name, top=0, **options):
    return list(analyses_of("census")[name].rows(Query(store, run, top, options)))


def pick(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]
