"""PE32 files with tables of any size, which no linker would write. The benchmarks use them too."""

import struct
from collections.abc import Mapping, Sequence

BASE = 0x0800_0000
START = 0x2000
"""Where the content lies, in the file and in the image."""
EXPORTS, IMPORTS, RELOCATIONS = 0, 1, 5


def library(
    content: bytes,
    tables: Mapping[int, int] = {},
    *,
    image_size: int = 0,
    sections: Sequence[tuple[int, int]] = (),
) -> bytes:
    """A DLL whose content starts with a table, given as {directory: length}.

    Each of `sections` is (offset, size), and is filled from the content's start.
    """
    sections = sections or [(START, len(content))]
    head = bytearray(START)
    struct.pack_into(
        "<2s58xI4sHH12xHH", head, 0, b"MZ", 64, b"PE", 0x14C, len(sections), 224, 0x2102
    )
    struct.pack_into("<H26x3I", head, 88, 0x10B, BASE, 0x1000, 0x200)
    struct.pack_into("<II28xI", head, 144, image_size or START + len(content), START, 16)
    for directory, length in tables.items():
        struct.pack_into("<II", head, 184 + 8 * directory, START, length)
    for number, (offset, size) in enumerate(sections):
        fields = (size, offset, min(size, len(content)), START, 0xC000_0040)
        struct.pack_into("<8s4I12xI", head, 312 + 40 * number, b".data", *fields)
    return bytes(head) + content


def _names(at: int, count: int, prefix: bytes, stem: bytes) -> tuple[bytes, bytes]:
    """A table of pointers, and the strings at `at` that they point to."""
    strings = [b"%s%s%07d\0" % (prefix, stem, number) for number in range(count)]
    step = len(strings[0])
    return struct.pack(f"<{count}I", *range(at, at + step * count, step)), b"".join(strings)


def with_imports(count: int, *, libraries: int = 1, stem: bytes = b"f") -> bytes:
    """Each library's entry leads to the same functions: f0000000, f0000001 and so on."""
    name = START + 20 * (libraries + 1)
    slots = name + 12
    pointers, strings = _names(slots + 4 * (count + 1), count, b"\0\0", stem)
    entries = struct.pack("<5I", slots, 0, 0, name, slots) * libraries + bytes(20)
    content = entries + b"other.dll\0\0\0" + pointers + bytes(4) + strings
    return library(content, {IMPORTS: len(entries)})


def with_exports(count: int, *, claimed: int = 0, stem: bytes = b"f") -> bytes:
    """f0000000, f0000001 and so on: one function, as after a linker has folded equal ones."""
    functions = START + 44
    names, ordinals = functions + 4 * count, functions + 8 * count
    pointers, strings = _names(ordinals + 2 * count, count, b"", stem)
    head = struct.pack("<16x6I", 1, claimed or count, claimed or count, functions, names, ordinals)
    addresses = struct.pack("<I", START + 40) * count
    numbers = struct.pack(f"<{count}H", *range(count))
    return library(head + b"\xc3\0\0\0" + addresses + pointers + numbers + strings, {EXPORTS: 40})


def with_relocations(count: int, *, per_block: int = 1000) -> bytes:
    """Every one is of the file's last word, which holds BASE."""
    blocks = count // per_block
    length = 8 + 2 * per_block
    block = struct.pack("<II", START + blocks * length, length) + b"\x00\x30" * per_block
    return library(block * blocks + struct.pack("<I", BASE), {RELOCATIONS: blocks * length})
