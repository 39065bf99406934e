"""The demo's profile, changed for a test."""

import json

from tgen.files import bundled

SEED = 26879
HOME = 32803 * 256
"""The first block of the home chunk, along either axis."""


def demo_with(folder, *changes, name="changed"):
    """Each change is a text in demo.toml and what takes its place."""
    text = bundled("demo", "demo.toml").read_text("utf-8")
    binary = json.dumps(str(bundled("demo", "demo.exe")))
    for old, new in (('"demo.exe"', binary), ('"demo"', f'"{name}"'), *changes):
        assert old in text
        text = text.replace(old, new, 1)
    path = folder / f"{name}.toml"
    path.write_text(text, "utf-8")
    return path
