"""The `mimsi` command: a client of the public interface. Importing it imports no numerical library."""

from mimsi_index.cli import (
    adding,
    clusters,
    concepts,
    exchanging,
    images,
    maintenance,
    predicting,
    prototypes,
    review,
    searching,
    teaching,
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
    "predicting",
    "prototypes",
    "review",
    "searching",
    "teaching",
]
