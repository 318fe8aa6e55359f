"""Windows of the program's real access trace. docs/tracing.md describes the method."""
