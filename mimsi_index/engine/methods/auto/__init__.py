"""The default method, for concepts and for cluster sets."""
