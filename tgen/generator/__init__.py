"""Profiles, and replaying one into a Chunk. Start reading at `Generator.chunk`."""

from tgen.generator.generator import Generator
from tgen.generator.profile import (
    Profile,
    builtin_profiles,
    load_profile,
    matching_profiles,
    normalize_seed,
)
from tgen.generator.reading import ProfileError

__all__ = [
    "Generator",
    "Profile",
    "ProfileError",
    "builtin_profiles",
    "load_profile",
    "matching_profiles",
    "normalize_seed",
]
