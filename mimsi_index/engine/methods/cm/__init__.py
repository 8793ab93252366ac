"""The second paper's method for cluster sets: seeded k-means under the CM measure, with three kinds of feedback."""
