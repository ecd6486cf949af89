"""Aggregations, reports and exports over stored results. Each kind of job has a package, which may offer:

- `ANALYSES`, the names that `trawl analyze` takes. `some-name` is the `ANALYSIS` in the module `some_name`.
- a module `report`, with `page(store, run)`. Without it, a report has a table for each analysis.
- a module `records`, as `trawl.analysis.export` describes it. Without it, results are exported as they are stored.
- a module `terms`, as `trawl.analysis.query` describes it. Without it, a query has the terms that every kind has.
- `FORMATS`, export formats of its own. Each is a module with `write(store, run, stream, clean)`, which passes all
  remote text through `clean` and returns the number of records.
"""
