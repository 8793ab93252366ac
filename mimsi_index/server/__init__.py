"""The HTTP API: a client of the public interface, with a route for each of its methods."""

from mimsi_index.server.access import Token
from mimsi_index.server.app import create_app
from mimsi_index.server.limits import Limits
from mimsi_index.server.running import Server

__all__ = ["Limits", "Server", "Token", "create_app"]
