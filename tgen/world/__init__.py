from tgen.world.settings import Settings

__all__ = ["Settings"]
