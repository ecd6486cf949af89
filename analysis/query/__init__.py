"""The query language of `trawl find` and `--where`: its parser, its terms, and the records that a query selects."""
