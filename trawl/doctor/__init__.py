"""The checks of `trawl doctor`."""
