"""Exports that a game of blocks opens: Minecraft worlds and schematics, and Luanti worlds."""
