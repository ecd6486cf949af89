"""Everything that talks to MongoDB or Redis."""
