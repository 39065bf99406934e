"""Visual C++'s `std::string`, `std::wstring` and maps of them, as they lie in memory."""

import struct

from tgen import limits
from tgen.emulator.faults import bad_result
from tgen.emulator.view import MachineView

STRING_BYTES = 64 * limits.KIB
NAME_LENGTH = 256
INLINE_BYTES = 16


def read_string(
    machine: MachineView, address: int, *, unit: int = 1, most: int = STRING_BYTES
) -> bytes:
    """A string of up to `most` characters, each `unit` bytes wide."""
    inline, length, capacity = struct.unpack("<16sII", machine.read(address, 24))
    if length > min(capacity, most):
        raise bad_result(f"the string at {address:#x} claims {length:,} characters.")
    if capacity < INLINE_BYTES // unit:
        return bytes(inline[: length * unit])
    return machine.read(int.from_bytes(inline[:4], "little"), length * unit)


def read_name_map(machine: MachineView, address: int) -> dict[int, str]:
    """A `std::map<uint32_t, std::wstring>`."""
    return {key: name for (key,), name in read_map(machine, address, key_words=1).items()}


def read_map(machine: MachineView, address: int, *, key_words: int) -> dict[tuple[int, ...], str]:
    """A `std::map` to `std::wstring`: a tree whose leaves all point at a head node."""
    fields = struct.Struct(f"<I4xIx?2x{key_words}I")
    head, size = struct.unpack("<II", machine.read(address, 8))
    if size > limits.CHUNK_ENTITIES:
        raise bad_result(f"the map of names at {address:#x} claims {size:,} entries.")
    names: dict[tuple[int, ...], str] = {}
    pending = [machine.read_u32(head + 4)] if size else []
    while pending:
        node = pending.pop()
        left, right, is_head, *words = fields.unpack(machine.read(node, fields.size))
        key = tuple(words)
        if is_head:
            continue
        if key in names or len(names) == size:
            raise bad_result(f"the map of names at {address:#x} is not a tree of {size} nodes.")
        text = read_string(machine, node + fields.size, unit=2, most=NAME_LENGTH)
        names[key] = text.decode("utf-16-le", "replace")
        pending += [left, right]
    return names
