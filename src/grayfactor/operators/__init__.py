"""The moves that methods are composed of."""
