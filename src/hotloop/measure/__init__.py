"""Building, running, sampling and timing the user's program."""
