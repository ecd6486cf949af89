"""A run's cookies, which its workers share: a document for each domain. Nothing else reads them."""

from collections import defaultdict
from dataclasses import asdict

from trawl.core.entries import key_of
from trawl.core.store.connections import Document, Store
from trawl.core.store.runs import Run
from trawl.values.cookies import Cookie, CookieJar, Key


class RunCookies(CookieJar):
    """One task's copy. A request costs no query: the task saves with its records, and rechecks when it claims."""

    def __init__(self, store: Store, run: Run) -> None:
        super().__init__()
        self._stored = run.part(store, "cookies", journaled=False)
        self._checked: set[str] = set()
        self._unsaved: dict[str, set[Key]] = defaultdict(set)

    def save(self) -> None:
        """Write the cookies that have changed, each by itself, so that other workers' changes stand."""
        with self._lock:
            changes = [({"_id": domain}, self._change(domain, keys)) for domain, keys in self._unsaved.items()]
            self._stored.update_each(changes, upsert=True)
            self._unsaved.clear()

    def recheck(self) -> None:
        """Have each domain's cookies read again when they are next needed."""
        with self._lock:
            self._checked.clear()

    def _held(self, domains: list[str]) -> list[dict[Key, Cookie]]:
        if not self._checked.issuperset(domains):
            self.save()
            stored = {each["_id"]: each for each in self._stored.find({"_id": {"$in": domains}})}
            for domain in domains:
                cookies = (Cookie(**each) for each in stored.get(domain, {}).get("cookies", {}).values())
                self._by_domain[domain] = {cookie.key: cookie for cookie in cookies}
            self._checked.update(domains)
        return super()._held(domains)

    def _changed(self, domain: str, key: Key) -> None:
        self._unsaved[domain].add(key)

    def _change(self, domain: str, keys: set[Key]) -> Document:
        change: dict[str, Document] = defaultdict(dict)
        for key in keys:
            cookie = self._by_domain[domain].get(key)
            change["$set" if cookie else "$unset"][f"cookies.{key_of(repr(key))}"] = asdict(cookie) if cookie else ""
        return change
