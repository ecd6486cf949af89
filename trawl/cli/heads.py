"""A census record's responses, hop by hop, for a terminal."""

from collections.abc import Iterator

import click

from trawl.analysis.census.trust import fault_of, is_trusted, is_verified
from trawl.cli.messages import say
from trawl.core.store.connections import Document
from trawl.core.text import counted, printable


def print_heads(record: Document) -> None:
    if record["outcome"] != "ok":
        click.echo(printable(f"{record['target']}: {record['outcome']}: {record.get('error')}"))
        _print_facts(record)
    else:
        for place, response in enumerate([*record.get("hops", ()), record]):
            click.echo("\n" * bool(place), nl=False)
            _print_head(response)
        if record.get("challenged"):
            say("This is a bot wall's challenge, not the site's own answer.")
        if record.get("error"):
            say(record["error"])
    for line in _further_facts(record):
        click.echo(printable(line))


def _print_head(response: Document) -> None:
    marks = [response["ip"]] if response.get("ip") else []
    if tls := response.get("tls"):
        if is_verified(tls):
            marks.append("certificate verified")
        elif fault := fault_of(tls):
            marks.append(fault if is_trusted(tls) else f"bad certificate: {fault}")
        marks += ["old TLS"] * bool(tls.get("legacy"))
    title = click.style(printable(f"{response.get('status') or '?'} {response.get('url') or '?'}"), bold=True)
    click.echo(f"{title} ({printable(', '.join(marks))})" if marks else title)
    _print_facts(response)
    for name, value in response["headers"]:
        click.echo(f"{click.style(printable(name), fg='cyan')}: {printable(value)}")
    for line in response.get("malformed") or ():
        click.echo(printable(line))


def _print_facts(response: Document) -> None:
    tls = response.get("tls") or {}
    facts = [f"alias of {' > '.join(response['cname'])}"] if response.get("cname") else []
    facts += filter(None, (tls.get("version"), tls.get("key")))
    if tls.get("not_after"):
        facts.append(f"issued by {tls.get('issuer') or tls.get('issuer_org') or '?'} until {tls['not_after']:%Y-%m-%d}")
    if facts:
        click.echo(click.style(printable(f"({', '.join(facts)})"), dim=True))


def _further_facts(record: Document) -> Iterator[str]:
    """What --page and --check-http found."""
    if page := record.get("page"):
        notes = [counted(len(page["scripts"]), "script"), page["truncated"] and "read in part", page["error"]]
        yield f"(title: {record['title'] or 'none'}; {'; '.join(filter(None, notes))})"
    if http := record.get("http"):
        verdict = "leads to HTTPS" if http["to_https"] else "does not lead to HTTPS"
        way = f"{verdict}: {http['status']} {' > '.join(http['chain'])}" if http["chain"] else http["outcome"]
        yield f"(port 80: {'; '.join(filter(None, (way, http['error'])))})"
