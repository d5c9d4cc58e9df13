"""The interaction graph, and orders in which to eliminate its variables."""
