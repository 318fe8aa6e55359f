"""Each command's steps, readable from top to bottom."""
