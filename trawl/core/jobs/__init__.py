"""Each job's options, with their flags and defaults."""
