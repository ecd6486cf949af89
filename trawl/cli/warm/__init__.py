"""The command line's side of `trawl warm`."""
