"""A routine as a graph of basic blocks.

A guest function is `(sp, depth, next) -> (sp, next)`, and the other registers cross in the state.
A call is a WebAssembly call, after which the caller compares `next` with its own return address.
If the guest went elsewhere, as by `longjmp` or an exception, the caller returns in its turn, until
one expects that address or the dispatcher finds a function for it. So the host's stack is only
ever a guess at the guest's, and may be dropped at any time.
"""

import functools
from collections.abc import Container
from dataclasses import dataclass, field

from tgen.emulator.engines.wasm.addresses import Linear, flipped, function_at, register
from tgen.emulator.engines.wasm.code import BIT, RARELY, Code, Statement, do, expand, let
from tgen.emulator.engines.wasm.emitter import RELOAD, SPILL, SPILL_BUT_FLAGS, Flow, fail_if, leave
from tgen.emulator.engines.wasm.layout import Layout
from tgen.emulator.engines.wasm.state import Reason, number, peek, poke
from tgen.emulator.engines.wasm.translation.discovery import Explorer, Routine

_LONGEST_INLINED, _LONGEST_IN_A_LOOP, _MOST_INLINED = 64, 320, 1500
_NEGATE = Code(let("taken", "(eqz taken)"))
_SP, _NEXT, _BACK = BIT["sp"], BIT["next"], BIT["back"]


@dataclass(eq=False, slots=True)
class Block:
    address: int
    codes: list[Code] = field(default_factory=list)
    successors: list["Block"] = field(default_factory=list)
    """Of two, the first is next if the variable `taken` is set."""
    compares_floats: bool = False
    """wasmtime joins such a comparison with its branch only if that is not negated."""


def function_name(address: int) -> str:
    return f"$at_{address:x}"


def inlined(explorer: Explorer, caller: Routine, at: int) -> Routine | None:
    """The callee of the call at `at`, if it is short enough to be copied there."""
    if at not in caller.calls or explorer.dialect.careful or explorer.span.volatile:
        return None
    longest = _LONGEST_IN_A_LOOP if caller.repeats(at) else _LONGEST_INLINED
    return explorer.leaf(caller.calls[at], longest)


class Graph:
    """`neighbours` are the functions of the same module, which can be called directly."""

    def __init__(self, explorer: Explorer, entry: int, neighbours: Container[int | None]) -> None:
        self._explorer, self._neighbours = explorer, neighbours
        self._soft, self._careful = explorer.dialect.soft, explorer.dialect.careful
        self._layout, self._bits = explorer.dialect.layout, explorer.dialect.layout.bits
        self._leaves = False
        self.blocks: list[Block] = []
        """The first is the entry, to which none leads."""
        start = self._block(entry)
        start.successors = [self._add(explorer.routine(entry), None)]
        start.codes = [RELOAD]
        if self._leaves:  # so it may recurse, or go round a loop of several functions
            too_deep = f"(ge_u depth {peek('deepest')}) {RARELY}"
            start.codes.insert(
                0, Code(do(f"{too_deep} if {self._return(number(entry, self._bits))} end"))
            )

    def _block(self, address: int, *codes: Code) -> Block:
        self.blocks.append(Block(address, list(codes)))
        return self.blocks[-1]

    def _add(self, routine: Routine, afterwards: Block | None) -> Block:
        """`afterwards` is where an inlined routine returns to."""
        known: dict[int, Block] = {}
        pending: list[Block] = []

        def block_at(address: int) -> Block:
            if address not in known:
                known[address] = self._block(address)
                pending.append(known[address])
            return known[address]

        first = block_at(routine.entry)
        while pending:
            block = pending.pop()
            at = block.address
            if at not in routine.steps:
                block.codes += (Code(let("next", number(at, self._bits))), SPILL, self._jump())
                continue
            at = self._fill(block, routine)
            end, (_, flow), target, instruction = routine.steps[at]
            if flow is Flow.CALL and (callee := self._inlined(routine, at)):
                back = self._block(end, _expect_return(end, self._bits))
                back.successors = [block_at(end)]
                block.successors = [self._add(callee, back)]
            elif flow in (Flow.NEXT, Flow.CALL):
                block.successors = [block_at(end)]
            elif flow is Flow.END:
                continue
            elif target is not None:
                block.successors = [block_at(target), *[block_at(end)] * (flow is Flow.BRANCH)]
                if block.compares_floats and instruction.name in ("jb", "jbe"):
                    block.codes.append(_NEGATE)
                    block.successors.reverse()
            elif flow is Flow.RETURN and afterwards:
                block.successors = [afterwards]
            elif flow is Flow.RETURN or at in self._explorer.dialect.gate:  # a shim returns so
                block.codes += (SPILL, Code(do(self._return("next"))))
            else:
                cases = [block_at(case) for case in routine.cases[at]]
                block.successors = [self._switch(cases, self._block(at, SPILL, self._jump()))]
        return first

    def _fill(self, block: Block, routine: Routine) -> int:
        """Gives the address of the block's last instruction."""
        at, codes, steps = block.address, block.codes, routine.steps
        volatile, verified = self._explorer.span.volatile, block.address
        while True:
            end, (own, flow), target, instruction = steps[at]
            block.compares_floats |= "comis" in instruction.name
            if volatile and at >= verified:
                verified = _next_change(routine, at)
                codes += (SPILL, _verify(at, self._explorer.span.read(at, verified), self._layout))
            if self._careful:
                stack = poke("sp", register("sp", self._layout), self._bits)
                codes += (SPILL, Code(do(f"{poke('ip', at, 64)} {stack}")))
            if flow is Flow.CALL:
                back = f"i{self._bits}.const {end} local.set $back"
                codes.append(Code(Statement(back, 0, _BACK, _BACK, False)))
            codes += own
            if flow is Flow.CALL:
                if self._inlined(routine, at):
                    return at
                if target != end:  # which is only a way to learn the address
                    codes += self._leave_for(target, end)
            elif flow is not Flow.NEXT:
                return at
            if end in routine.labels or end not in steps:
                return at
            at = end

    def _inlined(self, caller: Routine, at: int) -> Routine | None:
        return inlined(self._explorer, caller, at) if len(self.blocks) < _MOST_INLINED else None

    def _leave_for(self, target: int | None, end: int) -> tuple[Code, ...]:
        """A call, which goes straight through an import's stub."""
        explorer = self._explorer
        if target is None or self._careful or explorer.span.volatile:
            return SPILL, self._call(target, end), RELOAD
        if stub := explorer.stub(target):
            return *stub.translation.codes, SPILL, self._call(None, end), RELOAD
        spill = SPILL_BUT_FLAGS if explorer.ignores_flags(target) else SPILL
        return spill, self._call(target, end), RELOAD

    def _switch(self, cases: list[Block], otherwise: Block) -> Block:
        """A binary search for the variable `next`."""
        if not cases:
            return otherwise
        middle = len(cases) // 2
        test = f"({'lt_u' if middle else 'eq'} next {cases[middle].address})"
        block = self._block(otherwise.address, Code(let("taken", test, self._bits == 64)))
        if middle:
            block.successors = [
                self._switch(part, otherwise) for part in (cases[:middle], cases[middle:])
            ]
        else:
            block.successors = [cases[0], otherwise]
        return block

    def _return(self, to: str) -> str:
        return f"(return sp {flipped(to, self._bits) if self._soft else to})"

    def _jump(self) -> Code:
        self._leaves = True
        index = function_at("next", self._layout, may_be_soft=self._soft)
        return Code(do(f"(return_call_indirect (type $guest) sp depth next {index})"))

    def _call(self, target: int | None, end: int) -> Code:
        self._leaves, word = True, f"i{self._bits}"
        call = _call_text(target, target in self._neighbours, self._soft, self._layout)
        text = f"{call} {word}.const {end} {word}.ne {RARELY} br_if $elsewhere"
        return Code(
            Statement(text, _SP | (_NEXT if target is None else 0), _SP | _NEXT, _NEXT, True)
        )


@functools.lru_cache(1 << 12)
def _call_text(target: int | None, is_direct: bool, soft: bool, layout: Layout) -> str:
    """It leaves on the stack where the guest went afterwards."""
    if target is not None and is_direct:
        call = f"call {function_name(target)} sp (add depth 1) {number(0, layout.bits)}"
    else:
        address = "next" if target is None else number(target, layout.bits)
        index = function_at("next" if target is None else target, layout, may_be_soft=soft)
        call = f"call_indirect (type $guest) sp (add depth 1) {address} {index}"
    went = flipped("next", layout.bits) if soft else "next"
    return expand(f"({call}) (set $next) (set $sp) {went}")


def _expect_return(end: int, bits: int) -> Code:
    """Careful code inlines nothing, and so goes on where this traps."""
    return Code(do(fail_if(f"(ne next {end})", Reason.NONE, 0, careful=False), bits == 64))


def _next_change(routine: Routine, at: int) -> int:
    """The end of the instructions from `at` that run before anything can overwrite them."""
    while True:
        at, (codes, flow), _, _ = routine.steps[at]
        if flow is not Flow.NEXT or at not in routine.steps or any(c.may_store for c in codes):
            return at


def _verify(at: int, expected: bytes, layout: Layout) -> Code:
    size = next(size for size in (4, 2, 1) if size <= len(expected))
    load = {4: "load", 2: "load16_u", 1: "load8_u"}[size]
    differences = []
    for start in sorted({*range(0, len(expected) - size, size), len(expected) - size}):
        value = int.from_bytes(expected[start : start + size], "little")
        where = Linear("", layout.linear(at + start), layout.linear_bits)
        differences.append(f"(xor ({load} {where.operands()}) {value})")
    differs = " ".join(differences) + " i32.or" * (len(differences) - 1)
    return Code(do(f"{differs} {RARELY} if {leave(at, Reason.STALE, 0, layout.bits)} end"))
