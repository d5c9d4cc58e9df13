"""Probability models of points: each is fitted to some, and draws others."""
