"""Learns how a program is built, so that variants of it can be built the same way."""
