"""Embedded image search and tagging that learns from a few yes/no answers and never forgets them."""
