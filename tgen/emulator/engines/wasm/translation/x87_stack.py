"""Keeping the x87's `top` and `tags` once for a run of instructions, not at each push and pop."""

import functools

from tgen.emulator.engines.wasm.code import BIT, Code, do, let
from tgen.emulator.engines.wasm.emitter import SPILL, SPILL_BUT_FLAGS, fail_if
from tgen.emulator.engines.wasm.state import EVERY_BYTE, Reason
from tgen.emulator.engines.wasm.translation.blocks import Block

_BOOKKEEPING = BIT["top"] | BIT["tags"]


def add_bookkeeping(block: Block, careful: bool) -> None:
    if not any(code.stack for code in block.codes):
        return
    codes: list[Code] = []
    run: list[Code] = []
    for code in block.codes:
        if run and (code in (SPILL, SPILL_BUT_FLAGS) or code.uses & _BOOKKEEPING):
            codes += _with_bookkeeping(run, careful)
            run = []
        (run if run or code.stack else codes).append(code)
    block.codes = codes + (_with_bookkeeping(run, careful) if run else [])


def _with_bookkeeping(run: list[Code], careful: bool) -> list[Code]:
    """The masks have a bit for each register, numbered as the run found them."""
    pushed = 0
    needs_full = needs_empty = full = empty = 0
    for reads, fills, pushes in (code.stack for code in run if code.stack):
        reads = turned(reads, -pushed)
        needs_full |= reads & ~full
        needs_empty |= reads & empty
        full |= reads | turned(fills, -pushed)
        if pushes > 0:
            slot = turned(0x80, -pushed)
            needs_empty |= slot & ~(empty & ~full)
            needs_full |= slot & full  # so that it cannot be met
            full |= slot
        empty &= ~full
        if pushes < 0:
            empty |= turned((1 << -pushes) - 1, -pushed)
            full &= ~empty
        pushed += pushes
    return [
        *run,
        _check(needs_full, needs_empty, careful),
        _update(full & ~needs_full, empty & ~needs_empty, pushed),
    ]


def turned(registers: int, pushes: int) -> int:
    """A mask of ST(0) to ST(7), as it reads after so many pushes."""
    return registers * 0x101 << pushes % 8 >> 8 & 0xFF


@functools.cache
def _check(full: int, empty: int, careful: bool) -> Code:
    wrong = "1" if full & empty else f"(ne (and tags {full | empty}) {full})"
    return Code(do(fail_if(wrong, Reason.X87_STACK, 0, careful)))


@functools.cache
def _update(filled: int, emptied: int, pushed: int) -> Code:
    statements = []
    if filled or emptied or pushed:
        tags = f"(and (or tags {filled * EVERY_BYTE}) {~(emptied * EVERY_BYTE) & 0xFFFF_FFFF})"
        statements.append(let("tags", f"(rotl {tags} {pushed % 8})"))
    if pushed:
        statements.append(let("top", f"(sub top {16 * pushed})"))
    return Code(*statements)
