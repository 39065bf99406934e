"""Capstone, set up once for each width."""

import functools
from typing import Any


@functools.cache
def disassembler(bits: int, *, detail: bool = False, skipdata: bool = False) -> Any:
    """`detail` gives typed operands, and `skipdata` goes on past bytes that are no instruction."""
    import capstone  # slow to import, and many commands run no guest

    made = capstone.Cs(capstone.CS_ARCH_X86, getattr(capstone, f"CS_MODE_{bits}"))
    made.detail, made.skipdata = detail, skipdata
    return made
