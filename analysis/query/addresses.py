"""What a user may mean by a domain, a URL or a path that was typed or pasted."""

from urllib.parse import urlsplit

from trawl.analysis.base import Query
from trawl.analysis.query.parser import Value
from trawl.core.store.runs import Run
from trawl.values import urls


def domain_of(subject: str) -> str:
    from trawl.values.names import to_domain

    return to_domain(subject.strip()) or subject.strip().lower()


def www_twin(host: str) -> str:
    return host.removeprefix("www.") if host.startswith("www.") else f"www.{host}"


def is_address(word: str) -> bool:
    return ("." in word or "/" in word) and not any(map(str.isspace, word))


def spellings(typed: str, run: Run) -> list[str]:
    """The URLs that a user may mean, the likeliest first. A path is on the site of a seed."""
    typed = typed.strip().strip("<>")
    if typed.startswith("/"):
        moved = [move["to"] for move in run.details.get("moved", {}).values()]
        meant = [urls.resolve(typed, start) for start in (*moved, *run.source.get("seeds", ()))]
    else:
        meant = [
            urls.resolve(each) for each in ([typed] if "://" in typed else [f"https://{typed}", f"http://{typed}"])
        ]
    return list(dict.fromkeys(filter(None, meant)))


def near_spellings(word: str, run: Run) -> list[str]:
    """A word's `spellings`; then those that differ by the scheme, `www.` or a last slash; then without the query."""
    exact = spellings(word, run) if is_address(word) else []
    near = [
        url._replace(scheme=scheme, netloc=host, path=path, query=query).geturl()
        for url in map(urlsplit, exact)
        for query in (url.query, "")
        for path in (url.path, url.path.removesuffix("/") if url.path.endswith("/") else f"{url.path}/")
        for host in (url.netloc, www_twin(url.netloc))
        for scheme in ("https", "http")
    ]
    return list(dict.fromkeys([*exact, *near]))


def urls_meant(value: Value, query: Query) -> list[str]:
    """The `spellings` of a term's value. Raises ValueError if there are none."""
    if meant := spellings(value.text, query.run):
        return meant
    raise ValueError(f"'{value.text}' is neither a URL nor a path that begins with /")
