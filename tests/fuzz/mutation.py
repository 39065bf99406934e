"""Small random changes to text, bytes and JSON."""

ODD_TEXT = [*"\0\n\t \\\"'()[]{},.:;=#%*?<>|-_09eExé٣²İß\ufeff\u2028\U0001f30d\udc80", "9" * 30]
ODD_NUMBERS = [0, 1, -1, 2, 3, 255, 256, 65535, 2**31 - 1, -(2**31), 2**32, 2**63, 10**30]
_ODD_VALUES = [
    *ODD_NUMBERS,
    0.5,
    1e308,
    float("nan"),
    None,
    True,
    "",
    "a",
    "\ud800",
    "#ffffff",
    [],
    {},
]


def spliced(rng, data, odd):
    """With a few parts dropped, repeated, or replaced by one of `odd`."""
    for _ in range(rng.choice((1, 1, 2, 5))):
        start = rng.randint(0, len(data))
        end = start + rng.choice((0, 1, 1, 2, 9))
        piece = rng.choice(
            (data[:0], data[start:end] * rng.choice((2, 70)), *rng.choices(odd, k=3))
        )
        data = data[:start] + piece + data[end:]
    return data


def overwritten(rng, data):
    """Of the same length."""
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 4)) if data else 0):
        start, size = rng.randrange(len(data)), rng.choice((1, 1, 2, 4, 8))
        number = (
            rng.choice((*ODD_NUMBERS, 0x7FF8 << 48, 0x7F80_0000, rng.getrandbits(64))) % 256**size
        )
        data[start : start + size] = number.to_bytes(size, "little")[: len(data) - start]
    return bytes(data)


def altered(rng, value):
    """A JSON value with one part dropped, repeated or replaced."""
    if not isinstance(value, list | dict) or not value or rng.random() < 0.1:
        if isinstance(value, str) and rng.random() < 0.5:
            return spliced(rng, value, ODD_TEXT)
        return rng.choice(_ODD_VALUES)
    items = list(value.items() if isinstance(value, dict) else enumerate(value))
    at, how = rng.randrange(len(items)), rng.random()
    key, inner = items[at]
    other_key = spliced(rng, str(key), ODD_TEXT)
    items[at : at + 1] = (
        []
        if how < 0.05
        else [(key, inner), (other_key, inner)]
        if how < 0.1
        else [(key, altered(rng, inner))]
    )
    return dict(items) if isinstance(value, dict) else [each for _, each in items]
