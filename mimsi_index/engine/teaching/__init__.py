"""The use cases that write to the log: answers, changes to concepts and cluster sets, undo and erasure."""
