"""The front door: command line, web app and demo."""
