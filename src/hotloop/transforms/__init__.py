"""Rewrites of schedules, one to a file. Each checks its own legality, and refuses with a reason."""
