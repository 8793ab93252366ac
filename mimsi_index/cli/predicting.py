"""`mimsi annotate`, `scores`, `suggest`, `explain`, `mistakes` and `evaluate`."""
