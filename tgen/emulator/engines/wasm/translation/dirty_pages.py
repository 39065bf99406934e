"""Noting which pages the guest writes, so that a restore need copy only those.

A dirty page stands for both its neighbours too, so one serves every store near the same register.
"""

import functools

from tgen.emulator.engines.wasm.addresses import Linear
from tgen.emulator.engines.wasm.code import BIT, Code, do
from tgen.emulator.engines.wasm.emitter import set_dirty
from tgen.emulator.engines.wasm.translation.blocks import Block

_REACH = 4096 - 1024
"""Less the largest store."""


def add_dirty_pages(blocks: list[Block]) -> None:
    """`blocks` is in an order in which only loops go back."""
    position = {block: index for index, block in enumerate(blocks)}
    arriving: dict[Block, dict[str, int]] = {}
    for block in blocks:
        for successor in block.successors:
            if position[successor] <= position[block]:
                arriving[successor] = {}
    for block in blocks:
        noted = _add_to(block, dict(arriving.get(block, ())))
        for successor in block.successors:
            arriving[successor] = dict(arriving.get(successor, noted).items() & noted.items())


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
