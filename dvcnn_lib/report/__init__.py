"""Comparing records: intervals, tables, figures and the verdict, and building the book."""
