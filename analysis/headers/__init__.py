"""What the analyses of a census share: the summary that they read, and how it is made."""
