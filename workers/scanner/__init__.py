"""Runs the jobs that visit each domain of a list, such as the census."""
