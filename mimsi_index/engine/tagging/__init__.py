"""Using exported concepts without an index."""
