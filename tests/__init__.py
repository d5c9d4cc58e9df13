"""The tests. As a regular package, they cannot be shadowed by another of this name."""
