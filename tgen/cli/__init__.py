"""The `tgen` command: arguments in, text out."""

from tgen.cli.app import main

__all__ = ["main"]
