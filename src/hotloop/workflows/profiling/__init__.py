"""The steps of `hotloop profile`."""
