"""Replaying a profile into a Chunk. Start reading at `Generator.chunk`."""

from tgen.generator.generator import Generator
from tgen.profile.extending import builtin_profiles
from tgen.profile.loading import load_profile, matching_profiles
from tgen.profile.profile import Profile
from tgen.profile.reading import ProfileError
from tgen.profile.schema.options import Option
from tgen.profile.schema.seeds import normalize_seed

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
