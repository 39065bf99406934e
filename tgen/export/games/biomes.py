"""Minecraft's biome for each of a profile's, from the layer `biome` of its chunks or preview."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen.export.feed import Feed
from tgen.export.games.blocks import game_data
from tgen.export.games.volume import BIOME_LAYER, TILE, GameTile
from tgen.terrain.lattice import Lattice
from tgen.terrain.layers import Layer

CELL = 4
"""Columns along the side of what Minecraft keeps one biome for."""
PLAINS = "plains"


class Biomes:
    def __init__(self, feed: Feed) -> None:
        self._feed, data = feed, game_data("minecraft")["biomes"]
        self._known: dict[str, str] = {name: name for name in data["names"]} | data["like"]
        self.unknown = set[str]()
        """The profile's that became plains for want of a match."""

    def of(self, tile: GameTile) -> NDArray[Any]:
        """[y, x]: the name of each cell's biome."""
        names = np.full((TILE, TILE), PLAINS, object)
        if BIOME_LAYER in self._feed.layers:
            for here, layer in tile.biomes:
                names[here] = self._names(layer)
        elif self._feed.previews and BIOME_LAYER in self._feed.preview_layers:
            # At a step of 1, since a coarser preview is only an estimate.
            rows, columns = (np.flatnonzero(tile.inside.any(axis=axis)) for axis in (1, 0))
            whole = Lattice(tile.x, tile.y, 1, TILE, TILE)
            (left, right), (top, bottom) = columns[[0, -1]], rows[[0, -1]]
            part = whole.part(left, top, right + 1 - left, bottom + 1 - top)
            (preview,) = self._feed.previews([part])
            names[whole.place_of(part)] = self._names(preview.layers[BIOME_LAYER])
        # A cell takes the biome of its first column that lies in the area.
        across = TILE // CELL
        cells, inside = (
            each.reshape(across, CELL, across, CELL).swapaxes(1, 2).reshape(across, across, -1)
            for each in (names, tile.inside)
        )
        return np.take_along_axis(cells, inside.argmax(axis=2)[..., None], axis=2)[..., 0]

    def _names(self, layer: Layer) -> NDArray[Any] | str:
        if layer.categories is None:
            return PLAINS
        ids, places = np.unique(layer.values, return_inverse=True)
        matches = [self._match(layer.categories[each].name) for each in ids.tolist()]
        return np.array(matches, object)[places.reshape(layer.values.shape)]

    def _match(self, name: str) -> str:
        """By the longest stretch of its words that is known: "snowy_taiga_hills" is snowy taiga."""
        words = re.findall("[a-z]+", name.lower().rpartition(":")[2])
        for length in range(len(words), 0, -1):
            for start in range(len(words) - length + 1):
                if found := self._known.get("_".join(words[start : start + length])):
                    return found
        self.unknown.add(name)
        return PLAINS
