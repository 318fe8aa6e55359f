"""The metrics that come from the source, the build and other metrics."""
