"""Turns a schedule into loops, with one copy of each statement wherever that can be done."""
