"""Prints rewritten loops and their guards as C, in the style of the code around them."""
