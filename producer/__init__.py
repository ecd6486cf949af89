"""Reads domain lists and seeds, plans runs and enqueues their batches."""
