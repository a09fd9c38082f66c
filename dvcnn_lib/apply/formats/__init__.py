"""Images, slides and point files: bytes to pixels and a table of nuclei."""
