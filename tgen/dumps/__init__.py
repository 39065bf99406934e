"""Memory dumps of a guest: making one, and a server's folder of them."""

from tgen.dumps.folder import Dumps

__all__ = ["Dumps"]
