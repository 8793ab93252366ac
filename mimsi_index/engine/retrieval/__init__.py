"""The search files, the neighbour graph, and their upkeep."""
