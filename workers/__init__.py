"""The RQ worker, the retry worker, and one module for each kind of job."""
