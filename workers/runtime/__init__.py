"""The RQ worker and the retry worker, which every kind of job runs on."""
