"""The crawler's HTTP client: whole pages, fetched with requests on threads."""
