"""Map tiles: near ones made on demand, far ones from the store and a preview; static copies."""

from tgen.tiles.tiler import Tiler

__all__ = ["Tiler"]
