"""Seeded CPU states, rich in the values at which arithmetic changes its behaviour."""

import functools
import random
import struct

import numpy as np

from tests.differential.bench import DF, FLAGS, STATE

_NEAR_LIMITS = [
    sign * (2.0**power + step)
    for sign in (1, -1)
    for power in (0, 15, 24, 31, 32, 53, 63)
    for step in (-1, -0.5, 0, 0.5, 1.5)
]


def integer(rng, bits):
    return rng.choice(
        (
            rng.getrandbits(bits),
            rng.getrandbits(rng.randint(1, bits)),
            rng.choice((0, 0, 1, -1)),
            rng.randint(-3, 34),
            (1 << rng.choice((7, 8, 15, 16, 31, 32, 63, 64))) + rng.randint(-1, 1),
            (1 << bits - 1) - rng.randint(0, 1),
        )
    ) % (1 << bits)


def _float(rng, exponent_bits, fraction_bits):
    """The sign and exponent, and the fraction."""
    top, kind = (1 << exponent_bits) - 1, rng.random()
    bias, sign = top // 2, rng.getrandbits(1) << exponent_bits
    if kind < 0.2:
        (bits,) = struct.unpack("<Q", struct.pack("<d", rng.choice(_NEAR_LIMITS)))
        exponent = (bits >> 52 & 0x7FF) and (bits >> 52 & 0x7FF) - 1023 + bias
        return sign | exponent, (bits & (1 << 52) - 1) << fraction_bits >> 52
    kept = rng.choice((1, 3, 23, 24, 52, 53, 63))
    fraction = rng.getrandbits(kept) << fraction_bits >> kept
    if kind < 0.6:
        return sign | bias + rng.randint(-12, 12), fraction
    limits = [bias + each for each in (-1074, -1023, -1022, -149, -127, -126, -64, 64, 127, 1023)]
    exponent = rng.choice((0, 0, 0, top, top, top, 1, top - 1, rng.choice(limits) % top))
    return sign | exponent, rng.choice((0, 0, 0, 1, (1 << fraction_bits) - 1, fraction, fraction))


def _ieee(rng, size):
    exponent_bits, fraction_bits = {4: (8, 23), 8: (11, 52)}[size]
    high, fraction = _float(rng, exponent_bits, fraction_bits)
    return (high << fraction_bits | fraction).to_bytes(size, "little")


def _extended(rng):
    high, fraction = _float(rng, 15, 63)
    if rng.random() < 0.5:
        fraction &= ~0x7FF  # as most values are: a double's
    return struct.pack("<QH6x", fraction | bool(high & 0x7FFF) << 63, high)


def vectors(rng, kind, count):
    if kind == "extended":
        data = b"".join(_extended(rng) for _ in range(count))
    elif kind in ("single", "double"):
        size = 4 if kind == "single" else 8
        data = b"".join(_ieee(rng, size) for _ in range(count * 16 // size))
    else:
        lanes = range(count * 16 // kind)
        data = b"".join(integer(rng, kind * 8).to_bytes(kind, "little") for _ in lanes)
    return np.frombuffer(data, np.uint8).reshape(count, 16)


@functools.cache
def states(count=512, seed=15):
    """Each has four values on the x87 stack. One in three rounds in an unusual way."""
    rng, made = random.Random(seed), np.zeros(count, STATE)
    for state in made:
        kind = rng.choice(("single", "double") * 4 + ("extended", 1, 2, 4, 8))
        unusual, top = rng.random() < 1 / 3, rng.randrange(8)
        state["control"] = (
            0x7F | rng.choice((0, 2, 2, 3, 3)) << 8 | unusual * rng.randrange(4) << 10
        )
        state["mxcsr"] = 0x1F80 | unusual * (rng.randrange(8) << 13 | rng.getrandbits(1) << 6)
        state["status"] = top << 11 | rng.getrandbits(16) & 0x4700
        state["tags"] = 0x0F0F << top >> 8 & 0xFF
        state["st"][:4] = vectors(rng, "extended", 4)
        state["xmm"] = vectors(rng, kind, 8)
        state["memory"] = vectors(rng, kind, 8).ravel()
        state["registers"] = [integer(rng, 32) for _ in range(8)]
        state["flags"] = 0x202 | rng.getrandbits(12) & (FLAGS | DF)
        if rng.random() < 0.08:  # equal operands
            state["st"][:4], state["xmm"] = state["st"][0], state["memory"][32:48]
            state["registers"] = state["memory"][32:36].view("<u4")[0]
    return made
