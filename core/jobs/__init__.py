"""Each job's options, with their defaults, and the schema of its records."""
