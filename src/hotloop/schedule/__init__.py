"""Which rewrites to try on a nest, and in which order."""
