"""Seeds of 32 and 64 bits, each with one spelling."""

import operator

from tgen.errors import InputError

DEFAULT_SEED = 26879


def normalize_seed(seed: int) -> int:
    """The 32 bits of a seed, signed or not, as a number from 0 to 2**32 - 1."""
    return _bits(seed, 32)


def normalize_wide_seed(seed: int) -> int:
    """The 64 bits of a seed, signed or not, as a number from -2**63 to 2**63 - 1."""
    bits = _bits(seed, 64)
    return bits - (bits >> 63 << 64)


def read_seed(text: str) -> int:
    """A seed as typed: decimal, or hexadecimal after 0x."""
    try:
        return int(text, 16 if "x" in text.lower() else 10)
    except ValueError:
        raise InputError("Give a whole number, in decimal or after 0x in hexadecimal.") from None


def is_same_seed(seed: int, other: int, seed_bits: int) -> bool:
    return -(1 << seed_bits - 1) <= other < 1 << seed_bits and not (seed - other) % (1 << seed_bits)


def seed_in_json(seed: int, seed_bits: int) -> int | str:
    """Text for 64 bits, which JavaScript's numbers would round."""
    return seed if seed_bits == 32 else str(seed)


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
