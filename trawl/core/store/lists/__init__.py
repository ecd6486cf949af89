"""What a job over a list of domains stores: its input, its results and its rate limit."""
