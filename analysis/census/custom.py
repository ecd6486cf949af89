"""`X-` headers that are neither one-offs nor everywhere."""

from trawl.analysis import lexicon
from trawl.analysis.base import Column, Pipeline, Query, script
from trawl.analysis.census.detector import EXAMPLES, NAME, SITES
from trawl.analysis.census.flags import REFRESH
from trawl.analysis.census.names import name_rows
from trawl.analysis.census.patterns import check_pattern
from trawl.analysis.census.summary import HEADERS, OfHeaders
from trawl.core.errors import InputError
from trawl.core.jobs.flags import Flag
from trawl.core.store.connections import Document


class Custom(OfHeaders):
    question = "Which X- headers are seen more than once, but not widely?"
    columns = (NAME, SITES, Column("value", "code", "commonest value"), EXAMPLES)
    options = (
        REFRESH,
        Flag("--min-sites", "custom: by default 2.", "N", type=int, within=(1, 10**12)),
        Flag(
            "--max-sites",
            "custom: 0 for no limit. By default 2% of the sites, but from 10 to 1,000.",
            "N",
            type=int,
            within=(0, 10**12),
        ),
        Flag("--noise", "custom: names to leave out, in place of the cache headers; '' for none.", "RE"),
    )

    def pipeline(self, query: Query) -> Pipeline:
        least = query.options.get("min_sites", 2)
        usual = min(1000, max(10, HEADERS.of(query)["answered"] // 50))
        most = query.options.get("max_sites", usual if least <= usual else 0)
        if 0 < most < least:
            raise InputError(
                f"no header can be on at least {least:,} sites and at most {most:,}; see --min-sites and --max-sites"
            )
        name: Document = {
            "$regex": "^x-",
            "$nin": sorted(n for n in lexicon.words("standard_headers") if n.startswith("x-")),
        }
        if noise := query.options.get("noise", lexicon.table("headers")["cache_noise"]):
            name["$not"] = {"$regex": check_pattern(query, "--noise", noise), "$options": "i"}
        return name_rows(query, {"name": name, "sites": {"$gte": least} | ({"$lte": most} if most else {})})


ANALYSIS = Custom("custom")

if __name__ == "__main__":
    script(ANALYSIS)
