"""The map: its page, and the routes that only a map needs."""

from tgen_api.map.routes import router

__all__ = ["router"]
