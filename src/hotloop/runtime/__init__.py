"""The decorator `compiled`, and the kernels that it builds, caches and launches."""
