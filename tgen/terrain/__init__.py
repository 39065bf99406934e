"""Terrain as values: chunks, previews, palettes, layers, entities and areas."""

from tgen.terrain.blocks import BlockType
from tgen.terrain.chunk import Chunk
from tgen.terrain.entities import Entity
from tgen.terrain.layers import Layer
from tgen.terrain.level import Level
from tgen.terrain.palette import Kind, Palette, Role
from tgen.terrain.preview import Landmark, Preview
from tgen.terrain.voxel_chunk import VoxelChunk

__all__ = [
    "BlockType",
    "Chunk",
    "Entity",
    "Kind",
    "Landmark",
    "Layer",
    "Level",
    "Palette",
    "Preview",
    "Role",
    "VoxelChunk",
]
