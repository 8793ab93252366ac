"""The `mimsi` command: a client of the public interface. Importing it imports no numerical library."""

from mimsi_index.cli import (
    adding,
    clusters,
    concepts,
    exchanging,
    images,
    maintenance,
    pictures,
    predicting,
    review,
    searching,
    teaching,
    vectors,
)
from mimsi_index.cli.program import main

__all__ = [
    "adding",
    "clusters",
    "concepts",
    "exchanging",
    "images",
    "main",
    "maintenance",
    "pictures",
    "predicting",
    "review",
    "searching",
    "teaching",
    "vectors",
]
