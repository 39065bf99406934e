"""Chunks, areas of chunks, file formats and pictures."""

from tgen.terrain.blocks import BlockType
from tgen.terrain.chunk import Chunk
from tgen.terrain.entities import Item, Spawn, StaticObject

__all__ = ["BlockType", "Chunk", "Item", "Spawn", "StaticObject"]
