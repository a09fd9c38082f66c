"""The protocol, staged training, metrics and run records."""
