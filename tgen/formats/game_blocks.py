"""How games spell their blocks."""

import re

SPELLINGS = {
    "minecraft": r"([a-z0-9_.-]+:)?[a-z0-9_./-]*[a-z0-9](\[\w+=\w+(,\w+=\w+)*\])?",
    "luanti": r"air|[a-z0-9_]+:\w+",
}


def is_a_block_of(game: str, name: str) -> bool:
    """Whether a profile's name for a block is the game's own, such as minecraft:diamond_ore."""
    fits = re.fullmatch(SPELLINGS[game], name, re.ASCII) is not None
    return fits and ":" in name and name.startswith("minecraft:") == (game == "minecraft")


def parse_state(block: str) -> tuple[str, dict[str, str]]:
    """A Minecraft block's full name and its properties. Leaves are made to last."""
    name, _, listed = block.removesuffix("]").partition("[")
    properties = dict(each.split("=") for each in listed.split(",") if each)
    if name.endswith("_leaves"):
        properties = {"distance": "1", "persistent": "true", "waterlogged": "false"} | properties
    return name if ":" in name else f"minecraft:{name}", properties


def spelt_in_full(game: str, block: str) -> str:
    """One spelling for each block."""
    if game != "minecraft":
        return block
    name, properties = parse_state(block)
    listed = ",".join(f"{key}={value}" for key, value in sorted(properties.items()))
    return f"{name}[{listed}]" if listed else name
