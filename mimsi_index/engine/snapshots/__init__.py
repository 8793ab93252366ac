"""Transactions, the view of one snapshot, and the one cache of derived values."""
