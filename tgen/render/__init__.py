"""Terrain as pictures."""
