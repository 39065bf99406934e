"""x86 code as text."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from tgen.emulator.cpu.disassembler import disassembler
from tgen.errors import LimitError

LONGEST_INSTRUCTION = 15
MOST_INSTRUCTIONS = 10_000


@dataclass(frozen=True)
class Instruction:
    address: int
    code: bytes
    text: str

    @property
    def end(self) -> int:
        return self.address + len(self.code)


def _decode(code: bytes, address: int, bits: int) -> Iterator[Instruction]:
    decoded = disassembler(bits, skipdata=True).disasm_lite(code, address)
    for at, size, mnemonic, operands in decoded:
        offset = at - address
        yield Instruction(at, code[offset : offset + size], f"{mnemonic} {operands}".rstrip())


def check_count(count: int) -> None:
    if not 1 <= count <= MOST_INSTRUCTIONS:
        raise LimitError(f"Cannot show {count:,} instructions. Ask for 1 to {MOST_INSTRUCTIONS:,}.")


def disassemble(code: bytes, address: int, count: int, bits: int) -> list[Instruction]:
    """The first `count` instructions of `code`. A byte that starts none shows as `.byte`."""
    return list(islice(_decode(code[: count * LONGEST_INSTRUCTION], address, bits), count))


def leading_up_to(code: bytes, end: int, count: int, bits: int) -> list[Instruction]:
    """A guess at the last instructions of `code`, which stops at the address `end`.

    x86 cannot be read backwards, but a reading that starts early enough falls into step.
    """
    for skipped in range(len(code)):
        found = list(_decode(code[skipped:], end - len(code) + skipped, bits))
        if not any(each.text.startswith(".byte") for each in found):
            return found[-count:]
    return []


def listing(
    instructions: Iterable[Instruction], names: Mapping[int, str], marked: int | None = None
) -> list[str]:
    """One line each, with a note where the last operand is an address in `names`."""
    by_operand = {f"{address:#x}": name for address, name in names.items()}
    lines = []
    for each in instructions:
        name = by_operand.get(each.text.rpartition(" ")[2].strip("[]"))
        mark, note = ">" if each.address == marked else " ", f"  ; {name}" if name else ""
        lines.append(f"{mark} {each.address:08x}  {each.code.hex():<20}  {each.text}{note}")
    return lines
