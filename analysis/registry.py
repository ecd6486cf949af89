"""What each kind of run offers to `analyze`, `report` and `export`."""

# The analysis `some-name` of a census is `CENSUS`, an Analysis, in the module analysis.some_name.
ANALYSES: dict[str, list[str]] = {
    "census": [
        "eggs",
        "powered-by",
        "recruiting",
        "secrets",
        "injections",
        "profanity",
        "links",
        "placeholders",
        "emoji",
        "memorials",
        "internals",
        "names",
        "values",
        "custom",
        "servers",
        "caches",
        "security",
        "weight",
        "outcomes",
        "search",
        "diff",
    ],
    "spider": ["broken", "redirects", "inlinks", "depth", "titles", "slow", "orphans"],
    "warm": ["hits", "cold", "causes", "vary", "slow", "failures"],
}

# A module with `page(store, run)`, which returns a Page. A kind without one gets a table for each analysis.
REPORTS: dict[str, str] = {
    "census": "analysis.report.census",
    "spider": "analysis.report.spider",
    "warm": "analysis.report.warm",
    "posts": "analysis.report.posts",
}

# A module as analysis.export describes it. A kind without one exports its results as they are stored.
RECORDS = {
    "census": "analysis.census_records",
    "spider": "analysis.spider_records",
    "warm": "analysis.warm_records",
    "posts": "analysis.posts_records",
}

# Formats that only one kind has: the kind, and a module with `write(store, run, stream, clean)`. That function
# passes all remote text through `clean`, and returns the number of records.
OWN_FORMATS: dict[str, tuple[str, str]] = {
    "graphml": ("spider", "analysis.graphml"),
}
