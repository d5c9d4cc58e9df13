"""What every run has: an incumbent, an evaluator, workers and a result."""
