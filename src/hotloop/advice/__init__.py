"""Metrics, the rules that select recommendations from them, and their ranking."""
