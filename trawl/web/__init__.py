"""The web app: the overview, rq-dashboard, metrics and the API."""
