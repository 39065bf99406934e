"""tgen over HTTP: the routes, the map, and the server that runs them."""

from tgen_api.app import create_app
from tgen_api.server import serve
from tgen_api.settings import ServerSettings

__all__ = ["ServerSettings", "create_app", "serve"]
