"""Exact reasoning: elimination, reductions and bounds."""
