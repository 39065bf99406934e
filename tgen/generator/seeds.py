"""Seeds of 32 and 64 bits, each with one spelling."""

import operator

from tgen.errors import InputError


def normalize_seed(seed: int) -> int:
    """The 32 bits of a seed, signed or not, as a number from 0 to 2**32 - 1."""
    return _bits(seed, 32)


def normalize_wide_seed(seed: int) -> int:
    """The 64 bits of a seed, signed or not, as a number from -2**63 to 2**63 - 1."""
    bits = _bits(seed, 64)
    return bits - (bits >> 63 << 64)


def _bits(seed: int, width: int) -> int:
    seed, least, end = whole_number("The seed", seed), -(1 << width - 1), 1 << width
    if not least <= seed < end:
        raise InputError(
            f"The seed does not fit in {width} bits. Use a number from {least} to {end - 1}."
        )
    return seed % end


def whole_number(what: str, value: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise InputError(f"{what} must be a whole number, not {value!r}.")
    return operator.index(value)
