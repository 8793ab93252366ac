"""The review page: a local web server that is a client of the public interface."""

from mimsi_index.review.server import ReviewServer

__all__ = ["ReviewServer"]
