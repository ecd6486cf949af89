"""What can be done with a run. Nothing here prints or installs a signal handler, so any thread may call it."""
