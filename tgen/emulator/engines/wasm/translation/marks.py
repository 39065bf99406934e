"""Noting which pages the guest writes, so that a restore need copy only those.

A mark stands for the pages on both sides too, so one serves every store near the same register.
"""

import functools

from tgen.emulator.engines.wasm.code import BIT, Code, Place, do
from tgen.emulator.engines.wasm.emitter import mark
from tgen.emulator.engines.wasm.translation.blocks import Block

_REACH = 4096 - 512
"""Less the largest store."""


def add_marks(blocks: list[Block]) -> None:
    """`blocks` is in an order in which only loops go back."""
    position = {block: index for index, block in enumerate(blocks)}
    arriving: dict[Block, dict[str, int]] = {}
    for block in blocks:
        for successor in block.successors:
            if position[successor] <= position[block]:
                arriving[successor] = {}
    for block in blocks:
        marked = _add_to(block, dict(arriving.get(block, ())))
        for successor in block.successors:
            arriving[successor] = dict(arriving.get(successor, marked).items() & marked.items())


def _add_to(block: Block, marked: dict[str, int]) -> dict[str, int]:
    """`marked` has the displacement that was marked from each sum of registers."""
    codes = []
    watched = functools.reduce(int.__or__, map(_reads, marked), 0)
    for code in block.codes:
        for place in code.stores:
            registers, displacement = place
            if registers not in marked or abs(marked[registers] - displacement) > _REACH:
                near = registers and abs(displacement) <= _REACH // 2
                marked[registers] = 0 if near else displacement
                watched |= _reads(registers)
                codes.append(_mark(Place(registers, marked[registers])))
        codes.append(code)
        if code.writes & watched:
            stack = marked.get("esp")
            marked = {sum_: at for sum_, at in marked.items() if not _reads(sum_) & code.writes}
            if stack is not None and code.pushed is not None:
                marked["esp"] = stack + code.pushed
    block.codes = codes
    return marked


@functools.cache
def _reads(registers: str) -> int:
    return sum(BIT[name] for name in BIT.keys() & registers.replace(")", "").split())


@functools.lru_cache(1 << 12)
def _mark(place: Place) -> Code:
    return Code(do(mark(place)))
