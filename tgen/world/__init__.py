"""The blocking Python interface: `World` for one world, and `Service` for a server of many."""

from tgen.settings import Settings
from tgen.world.service import Service
from tgen.world.world import World

__all__ = ["Service", "Settings", "World"]
