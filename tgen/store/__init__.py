"""Keeping bytes: chunks under their world's key, in a folder or a bucket."""

from tgen.store.store import REGION, Identity, Store

__all__ = ["REGION", "Identity", "Store"]
