"""The steps of `optimize`, one to a file."""
