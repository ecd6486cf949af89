"""The query language of `trawl find` and `--where`: its parser, its terms, and the records that a query selects.

A kind of job lists its terms as `TERMS`, in the module `terms` of its package. Without one, it has the common terms.
"""
