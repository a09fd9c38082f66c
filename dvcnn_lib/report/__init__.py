"""Tables and figures from run records; running the notebooks and building the book."""
