"""The cache warmer."""
