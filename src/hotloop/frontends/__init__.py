"""Front ends: each reads one language's source into the loop IR."""
