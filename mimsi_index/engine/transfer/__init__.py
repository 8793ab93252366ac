"""Labels and whole indexes, in and out: joins the formats of `mimsi_index.exchange` to an index."""
