"""Predict, train and evaluate on your own images."""
