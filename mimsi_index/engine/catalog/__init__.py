"""The images as facts: their ids, paths, metadata and vectors."""
