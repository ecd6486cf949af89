"""The operations on runs, and what calls them: the command line, the web app and the demo."""
