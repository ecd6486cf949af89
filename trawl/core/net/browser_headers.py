"""The request headers that every browser sends, and that some applications fail without."""


def browser_headers(agent: str, *, secure: bool) -> dict[str, str]:
    """Spelt exactly as browsers do, because caches key on the strings."""
    return {
        "User-Agent": agent,
        "Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
        "Accept-Language": "en-US,en;q=0.9",
        "Accept-Encoding": "gzip, deflate, br, zstd" if secure else "gzip, deflate",
    }


def navigation_headers(*, secure: bool) -> dict[str, str]:
    """What a browser adds for an address that was typed."""
    fetch = {"Sec-Fetch-Dest": "document", "Sec-Fetch-Mode": "navigate", "Sec-Fetch-Site": "none"}
    return {"Upgrade-Insecure-Requests": "1"} | (fetch if secure else {})
