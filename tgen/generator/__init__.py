"""Profiles, and replaying one into a Chunk. Start reading at `Generator.chunk`."""

from tgen.generator.generator import Generator
from tgen.generator.options import Option
from tgen.generator.profile import (
    Profile,
    builtin_profiles,
    load_profile,
    matching_profiles,
)
from tgen.generator.reading import ProfileError
from tgen.generator.seeds import normalize_seed

__all__ = [
    "Generator",
    "Option",
    "Profile",
    "ProfileError",
    "builtin_profiles",
    "load_profile",
    "matching_profiles",
    "normalize_seed",
]
