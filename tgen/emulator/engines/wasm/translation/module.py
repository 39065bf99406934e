"""The text of a module: a function that the guest has reached, and those that it calls."""

import hashlib
import re
from collections.abc import Container

from tgen.emulator.engines.protocol import Vector
from tgen.emulator.engines.wasm.code import RARELY, REGISTERS, declared, expand, mask
from tgen.emulator.engines.wasm.emitter import leave
from tgen.emulator.engines.wasm.layout import Layout
from tgen.emulator.engines.wasm.signatures import GUEST_FUNCTION, SIGNATURES, header, typed
from tgen.emulator.engines.wasm.state import Reason, offset
from tgen.emulator.engines.wasm.translation.blocks import Block, Graph, function_name, inlined
from tgen.emulator.engines.wasm.translation.dirty_pages import add_dirty_pages
from tgen.emulator.engines.wasm.translation.discovery import Explorer
from tgen.emulator.engines.wasm.translation.nesting import Writer, arrange, in_order
from tgen.emulator.engines.wasm.translation.variables import Liveness, add_loads_and_saves, save
from tgen.emulator.engines.wasm.translation.x87_stack import add_bookkeeping

_MOST_INSTRUCTIONS = 3000
"""In one module. It bounds how much is compiled that may never run."""
_SHORT, _LONGEST_CALLEE = 100, 600
"""A short function may be compiled again for each module that calls it."""
_GENERAL, _PARAMETERS = mask(REGISTERS), mask(("sp", "depth", "next"))
_CALLED = re.compile(r"call \$(?!at_)(\w+)")


class Translator(Explorer):
    def with_callees(self, entry: int, compiled: Container[int]) -> list[int]:
        """`entry` and its callees, the nearest first: short ones, and those that loops call.

        A call within a module is quicker, but much that a function could call never runs.
        """
        chosen, room = [entry], _MOST_INSTRUCTIONS - len(self.routine(entry).steps)
        for address in chosen:
            caller = self.routine(address)
            for at, callee in caller.calls.items():
                repeats, is_new = caller.repeats(at), callee not in compiled
                if room <= 0 or callee in chosen or not (repeats or is_new or address != entry):
                    continue
                longest = _LONGEST_CALLEE if repeats and is_new else _SHORT
                size = len(self.routine(callee, longest).steps)
                if 0 < size <= longest and not (inlined(self, caller, at) or self.stub(callee)):
                    chosen.append(callee)
                    room -= size
        return chosen

    def digest(self, entry: int) -> str:
        """Of the bytes of one function."""
        steps = self.routine(entry).steps.items()
        code = repr([(at, self.span.read(at, step.end)) for at, step in steps])
        return hashlib.sha256(code.encode()).hexdigest()

    def module(self, entries: list[int]) -> str:
        """It puts its functions in the table, in order, from the index that it imports."""
        neighbours = set() if self.span.volatile else set(entries)
        functions = "\n".join(_function(self, entry, neighbours) for entry in entries)
        called = set(_CALLED.findall(functions))
        return f"""(module
            {header((name for name in SIGNATURES if name in called), self.dialect.layout)}
            (import "" "first" (global $first i32))
            (elem (global.get $first) func {" ".join(map(function_name, entries))})
            {functions})"""


def _function(explorer: Explorer, entry: int, neighbours: Container[int | None]) -> str:
    layout = explorer.dialect.layout
    start, *others = Graph(explorer, entry, neighbours).blocks
    items = [start, *arrange(start, others)]
    blocks = list(in_order(items))
    for block in blocks:
        add_bookkeeping(block, explorer.dialect.careful)
    unsaved = add_loads_and_saves(blocks, layout.kind)
    add_dirty_pages(items, blocks)
    liveness = Liveness(blocks)

    def body(block: Block, is_head: bool) -> str:
        if not is_head:
            return liveness.texts[block]
        registers = unsaved[block] & liveness.live[block] & _GENERAL
        return f"{_time_check(block.address, registers, layout)}\n{liveness.texts[block]}"

    writer = Writer(blocks, body)
    writer.write(items)
    variables = declared(liveness.named & ~_PARAMETERS, layout)
    lines = "\n".join(writer.lines)
    return f"""(func {function_name(entry)} {typed(GUEST_FUNCTION, layout)} {variables}
        block $elsewhere {lines} end local.get $sp local.get $next)"""


def _time_check(at: int, registers: int, layout: Layout) -> str:
    """The load is atomic so that the compiler cannot move it out of the loop."""
    is_late = expand(f"(eqz (i32.atomic.load offset={offset('deepest')} 0)) {RARELY}")
    stop = expand(leave(at, Reason.EXCEPTION, Vector.TIMEOUT, layout.bits))
    return f"{is_late} if {save(registers, layout.bits).lower(0)[0]} {stop} end"
