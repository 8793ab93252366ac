"""Cluster sets over a stored index. These are the names that filters, searches, `annotate` and `refresh` use."""

from mimsi_index.engine.clusters.uses import beside, members, outside_tags, solve_in_full, tags

__all__ = ["beside", "members", "outside_tags", "solve_in_full", "tags"]
