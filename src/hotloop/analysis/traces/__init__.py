"""Plays recorded accesses through a machine's caches."""
