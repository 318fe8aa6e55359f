"""The immutable loop IR that every front end produces and every later stage reads."""
