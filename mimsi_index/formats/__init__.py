"""File formats for labels, tags and whole indexes. Nothing here reads or writes an index."""
