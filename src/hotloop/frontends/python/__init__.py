"""Reads NumPy functions into array programs, from which the temporaries are then removed."""
