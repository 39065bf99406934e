"""Moving registers between variables and the state.

A function loads only those that it may read, and saves only those that it may have changed.
"""

import functools

from tgen.emulator.engines.wasm.code import (
    BIT,
    FLAGS,
    REGISTERS,
    STACK,
    UPPER_HALVES,
    VECTORS,
    WORDS,
    ZEROS,
    Code,
    Statement,
    do,
    let,
    mask,
)
from tgen.emulator.engines.wasm.emitter import RELOAD, SPILL, SPILL_BUT_FLAGS, find
from tgen.emulator.engines.wasm.instructions import flags
from tgen.emulator.engines.wasm.instructions.x87 import BOUNDS
from tgen.emulator.engines.wasm.layout import Layout
from tgen.emulator.engines.wasm.state import peek, poke, stack_slot, vector_slot
from tgen.emulator.engines.wasm.translation.blocks import Block
from tgen.emulator.engines.wasm.translation.x87_stack import turned

_STACK = mask(STACK)
assert _STACK == 0xFF  # so that `turned` works on it

_SLOTS = {
    **{name: vector_slot(index) for index, name in enumerate(VECTORS)},
    **{name: vector_slot(index, 1) for index, name in enumerate(UPPER_HALVES)},
    **{name: stack_slot(index) for index, name in enumerate(STACK)},
}


def _widths(bits: int) -> dict[str, int]:
    return dict.fromkeys(REGISTERS, bits) | dict.fromkeys(WORDS, 32) | {"fa": 64, "fb": 64}


@functools.cache
def _load_all(layout: Layout) -> Code:
    loads = [let(name, peek(name, bits)) for name, bits in _widths(layout.bits).items()]
    for name, slot in _SLOTS.items():
        value = f"(v128.load {slot})"
        if name in UPPER_HALVES:
            value = f"(select {value} {ZEROS} (and uppers {1 << UPPER_HALVES.index(name)}))"
        loads.append(let(name, value))
    for name in VECTORS:
        for kind in ("f32", "f64"):
            loads.append(let(f"{name}_{kind}", f"({kind}.load {_SLOTS[name]})"))
            loads.append(let(f"{name}_above_{kind}", name))
    if layout.bits == 64:
        loads += (find(name, layout.linear_bits) for name in REGISTERS)
    return Code(*loads, *BOUNDS, let("eflags", "(call $flags)"), *flags.unpacked("eflags"))


@functools.cache
def _saves(bits: int) -> dict[int, Statement]:
    saves = {name: poke(name, name, width) for name, width in _widths(bits).items()}
    saves |= {name: f"(v128.store {slot} {name})" for name, slot in _SLOTS.items()}
    return {BIT[name]: do(text) for name, text in saves.items()}


@functools.lru_cache(1 << 12)
def save(changed: int, bits: int) -> Code:
    return Code(*(statement for bit, statement in _saves(bits).items() if bit & changed))


def add_loads_and_saves(blocks: list[Block], layout: Layout) -> dict[Block, int]:
    """Replace `SPILL` and `RELOAD`. Gives the variables that may be unsaved at each block."""
    arriving = dict.fromkeys(blocks, 0)
    finished: dict[Block, list[Code]] = {}
    stale = set(blocks)
    while stale:
        for block in blocks:
            if block in stale:
                stale.remove(block)
                finished[block], changed = _resolve(block.codes, arriving[block], layout)
                for successor in block.successors:
                    if changed & ~arriving[successor]:
                        arriving[successor] |= changed
                        stale.add(successor)
    for block, codes in finished.items():
        block.codes = codes
    return arriving


def _resolve(codes: list[Code], changed: int, layout: Layout) -> tuple[list[Code], int]:
    resolved = []
    for code in codes:
        if code is SPILL:
            code, changed = save(changed, layout.bits), 0
        elif code is SPILL_BUT_FLAGS:
            code, changed = save(changed & ~FLAGS, layout.bits), 0
        elif code is RELOAD:
            code = _load_all(layout)
        else:
            if code.stack and (pushes := code.stack.pushes):
                kept = changed & _STACK & -(1 << max(-pushes, 0))
                changed = changed & ~_STACK | turned(kept, pushes)
            changed |= code.changes
        resolved.append(code)
    return resolved, changed


class Liveness:
    """Each block's text, without the statements whose results nothing reads."""

    def __init__(self, blocks: list[Block]) -> None:
        self.texts: dict[Block, str] = {}
        self.live = dict.fromkeys(blocks, 0)
        """The variables that may be read from each block's start."""
        self.named = 0
        """All that the texts use."""
        leaving: dict[Block, int] = {}
        settled = False
        while not settled:
            settled = True
            for block in reversed(blocks):
                live = BIT["taken"] if len(block.successors) == 2 else 0
                for successor in block.successors:
                    live |= self.live[successor]
                if leaving.get(block) != live:
                    leaving[block], settled = live, False
                    self._lower(block, live)

    def _lower(self, block: Block, live: int) -> None:
        texts, all_named = [], 0
        for code in reversed(block.codes):
            text, live, named = code.lower(live)
            texts.append(text)
            all_named |= named
        self.texts[block], self.live[block] = "\n".join(reversed(texts)), live
        self.named |= all_named
