"""Trials of durability. The tests run each briefly, and `tools.soak` at length. They need `fork`."""
