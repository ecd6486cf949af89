"""Plans a spider run."""

from collections.abc import Iterable, Sequence

from core.entries import Entry
from core.jobs.spider import SpiderOptions
from core.store.connections import Store
from core.store.crawl.frontier import Frontier
from core.store.runs import Run
from producer.plans.sites import SitePlan


class SpiderPlan(SitePlan):
    options: SpiderOptions

    def __init__(self, seeds: Sequence[str], options: SpiderOptions) -> None:
        super().__init__("spider", seeds, options)

    def entries(self, store: Store, run: Run) -> Iterable[Entry]:
        for seed in self.seeds:
            yield Entry(seed, data={"depth": 0, "seed": seed})

    def reopen(self, store: Store, run: Run) -> bool:
        old, new = SpiderOptions.from_document(run.options), self.options
        skipped = Frontier(store, run).skipped()
        deeper = old.depth is not None and (new.depth is None or new.depth > old.depth)
        return bool(
            self.frees_skipped(store, run)
            or (deeper and skipped["depth"])
            or ((new.include, new.exclude) != (old.include, old.exclude) and skipped["pattern"])
            or new.sitemap > old.sitemap
            or new.check_external > old.check_external
        )
