"""The census's HTTP client: thousands of connections at once, each for one response head."""
