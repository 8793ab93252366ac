"""The use cases that only read: searching, tagging, asking, explaining and evaluating."""
