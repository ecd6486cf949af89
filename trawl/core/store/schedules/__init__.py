"""Schedules. One document holds a schedule's settings, its firing and its outbox, so each step is one atomic write."""
