"""Terrain as a solid: its runs of blocks, its visible faces, and the 3D formats."""
