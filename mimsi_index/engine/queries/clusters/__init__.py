"""Cluster sets over a stored index. These are the names that filters, searches, `annotate` and `refresh` use."""

from mimsi_index.engine.queries.clusters.uses import beside, emphasis, members, outside_tags, solve_in_full, tags, warm

__all__ = ["beside", "emphasis", "members", "outside_tags", "solve_in_full", "tags", "warm"]
