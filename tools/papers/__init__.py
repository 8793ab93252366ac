"""The experiments of the two papers. `python -m tools.papers` runs both."""
