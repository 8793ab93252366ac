"""The default learner: one space for the collection, and in it a model for each concept and cluster set."""
