"""Noting which pages the guest writes, so that a restore need copy only those.

A dirty page stands for both its neighbours too, so one serves every store near the same register.
"""

import functools
from collections.abc import Iterator

from tgen.emulator.engines.wasm.addresses import Linear
from tgen.emulator.engines.wasm.code import BIT, Code, do
from tgen.emulator.engines.wasm.emitter import set_dirty
from tgen.emulator.engines.wasm.translation.blocks import Block
from tgen.emulator.engines.wasm.translation.nesting import Loop, in_order

_REACH = 4096 - 1024
"""Less the largest store."""


def add_dirty_pages(items: list[Block | Loop], blocks: list[Block]) -> None:
    """`blocks` is the same as `items`, in a row."""
    written_in = {loop.head: _note_before(loop, blocks) for loop in _loops(items)}
    arriving: dict[Block, dict[str, int]] = {}
    for block in blocks:
        written = written_in.get(block, 0)
        noted = {
            sum_: at for sum_, at in arriving.get(block, {}).items() if not _reads(sum_) & written
        }
        noted = _add_to(block, noted)
        for successor in block.successors:
            arriving[successor] = dict(arriving.get(successor, noted).items() & noted.items())


def _loops(items: list[Block | Loop]) -> Iterator[Loop]:
    for item in items:
        if isinstance(item, Loop):
            yield item
            yield from _loops(item.rest)


def _note_before(loop: Loop, blocks: list[Block]) -> int:
    """Its stores whose registers it leaves alone are noted on the way in. Gives what it writes."""
    inside = dict.fromkeys(in_order([loop]))
    codes = [code for block in inside for code in block.codes]
    written = functools.reduce(int.__or__, (code.writes for code in codes), 0)
    stores = (each for code in codes for each in code.stores)
    ahead = Code()
    ahead.stores = tuple(each for each in stores if not _reads(each.registers) & written)
    for block in blocks if ahead.stores else ():
        if loop.head in block.successors and block not in inside:
            block.codes.append(ahead)
    return written


def _add_to(block: Block, noted: dict[str, int]) -> dict[str, int]:
    """`noted` has the displacement that was noted from each sum of registers."""
    codes = []
    watched = functools.reduce(int.__or__, map(_reads, noted), 0)
    for code in block.codes:
        for registers, displacement, bits in code.stores:
            if registers not in noted or abs(noted[registers] - displacement) > _REACH:
                near = registers and abs(displacement) <= _REACH // 2
                noted[registers] = 0 if near else displacement
                watched |= _reads(registers)
                codes.append(_set_dirty(Linear(registers, noted[registers], bits)))
        codes.append(code)
        if code.writes & watched:
            stack = noted.get("sp")
            noted = {sum_: at for sum_, at in noted.items() if not _reads(sum_) & code.writes}
            if stack is not None and code.pushed is not None:
                noted["sp"] = stack + code.pushed
    block.codes = codes
    return noted


@functools.cache
def _reads(registers: str) -> int:
    return sum(BIT[name] for name in BIT.keys() & registers.replace(")", "").split())


@functools.lru_cache(1 << 12)
def _set_dirty(where: Linear) -> Code:
    return Code(do(set_dirty(where)))
