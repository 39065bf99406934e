"""Leading the guest round the instructions that Unicorn gets wrong, at no cost to the others.

Unicorn reports each block as it translates it. If the block holds a flawed instruction, a jump to
a stub is written over that, the block is translated again, and the bytes are put back before
anything runs. So only the translation holds the jump: the guest and snapshots never see it.
"""

from typing import Any

from unicorn import Uc, x86_const

from tgen.emulator.cpu.architecture import Architecture
from tgen.emulator.engines.decoding import LONGEST
from tgen.emulator.engines.unicorn.flaws import Remedy, first_flaw
from tgen.emulator.engines.unicorn.instruction import Instruction
from tgen.emulator.engines.unicorn.memory import LiveMemory
from tgen.emulator.engines.unicorn.stubs import Stubs, in_place

INSTRUCTION_POINTER = {32: x86_const.UC_X86_REG_EIP, 64: x86_const.UC_X86_REG_RIP}
_INT3 = b"\xcc"


class Detours:
    def __init__(self, memory: LiveMemory, cpu: Architecture) -> None:
        self._memory, self._bits = memory, cpu.bits
        self.stubs = Stubs(cpu, memory.regions)
        self.watched: set[int] = set()
        """Addresses with a hook, which code in place of other code would set off."""
        self._covered: tuple[memoryview, bytes] | None = None
        self._cramped: dict[int, int] = {}
        """The stubs of instructions too near their region's end for a jump: these get an int3."""

    def on_translation(self, uc: Uc, block: Any, *_: object) -> None:
        if self._covered:
            self.uncover()
            return
        start, pages = block.pc, self._memory.at(block.pc)
        if pages is None:
            return
        # Unicorn may end a block in the middle of an instruction that it does not know.
        flaw = first_flaw(self.read(start, block.size + LONGEST), block.icount, self._bits)
        if flaw is None:
            return
        if self.stubs.is_full:
            uc.ctl_flush_tb()
            self.stubs.clear()
            self._cramped.clear()
        instruction, remedy = flaw
        self._cover(instruction._replace(address=start + instruction.address), remedy)
        uc.ctl_remove_cache(start, start + 1)
        uc.reg_write(INSTRUCTION_POINTER[self._bits], start)  # so Unicorn looks for it again

    def read(self, address: int, size: int) -> bytes:
        """As much as there is."""
        if size <= 0 or (pages := self._memory.at(address)) is None:
            return b""
        part = bytes(pages.array.data[address - pages.region.start :][:size])
        return part + self.read(address + len(part), size - len(part))

    def _cover(self, instruction: Instruction, remedy: Remedy) -> None:
        address = instruction.address
        pages = self._memory.at(address)
        assert pages
        room = pages.array.data[address - pages.region.start :]
        cover = in_place(instruction, remedy)
        if not 0 < len(cover) <= len(room) or self.watched & {
            *range(address, address + len(cover))
        }:
            stub = self.stubs.address_for(instruction, remedy)
            # As long as the instruction, so that a change to any byte of it ends the translation.
            cover = self.stubs.jump(stub, address, len(instruction.code))
            if len(cover) > len(room):
                cover, self._cramped[address] = _INT3, stub
        self._covered = room[: len(cover)], bytes(room[: len(cover)])
        room[: len(cover)] = cover

    def uncover(self) -> None:
        """Also call this after every run, which a time-out may end between the translations."""
        if self._covered:
            (room, original), self._covered = self._covered, None
            room[:] = original

    def stub_behind(self, address: int) -> int | None:
        """Where to go on from an int3, if it is one of ours."""
        is_ours = address in self._cramped and self.read(address, 1) != _INT3
        return self._cramped[address] if is_ours else None
