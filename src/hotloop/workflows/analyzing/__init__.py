"""The steps of `hotloop analyze`."""
