"""Colours for blocks that have only a name. The map's tgc.js has the same table and rule."""

import re

BY_WORD = {
    word: colour
    for colour, words in {
        "#5f9f3f": "grass turf meadow",
        "#3366cc": "water sea ocean river lake",
        "#2f6f2c": "leaves leaf needles foliage bush cactus moss",
        "#7d7a76": "stone rock cobble cobblestone granite",
        "#3c3a3a": "bedrock basalt obsidian coal",
        "#dbcf9c": "sand sandstone beach",
        "#f4f7fa": "snow snowblock",
        "#a5c8f0": "ice",
        "#7a5636": "dirt soil earth mud",
        "#8f8880": "gravel",
        "#a39a8e": "clay",
        "#6b4f2c": "wood log trunk tree",
        "#b08f58": "plank planks",
        "#9c4f3c": "brick bricks",
        "#e2601a": "lava magma",
    }.items()
    for word in words.split()
}


def colour_by_name(name: str) -> str | None:
    """The last word that is known decides, so "dirt with grass" is green."""
    words = reversed(re.findall("[a-z]+", name.lower()))
    return next((BY_WORD[word] for word in words if word in BY_WORD), None)
