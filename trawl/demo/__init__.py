"""The demo: a made-up web on loopback, and a tour of every job on it."""
