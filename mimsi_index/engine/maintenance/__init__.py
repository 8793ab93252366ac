"""Looking after an index as a whole."""
