"""The named methods, their registry, and `solve`."""
