"""The `mimsi` command: a client of the public interface. Importing it imports no numerical library."""

from mimsi_index.cli import (  # noqa: F401 (importing a module registers its commands)
    adding,
    clusters,
    concepts,
    estimating,
    exchanging,
    images,
    maintenance,
    models,
    overview,
    pictures,
    predicting,
    review,
    reviewing,
    searching,
    serve,
    tagging,
    teaching,
    vectors,
)
from mimsi_index.cli.program import main

__all__ = ["main"]
