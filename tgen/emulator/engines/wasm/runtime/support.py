"""The module that every machine has: the dispatcher, and what is too long to repeat inline."""

from tgen.emulator.engines.protocol import Vector
from tgen.emulator.engines.wasm import addresses
from tgen.emulator.engines.wasm.addresses import flipped, resized
from tgen.emulator.engines.wasm.code import declared, do, mask, type_of
from tgen.emulator.engines.wasm.instructions.vectors import INTEGERS, every
from tgen.emulator.engines.wasm.layout import Layout
from tgen.emulator.engines.wasm.runtime.images import Images
from tgen.emulator.engines.wasm.signatures import GUEST_FUNCTION, HOST, header, typed
from tgen.emulator.engines.wasm.state import (
    MODE_BITS,
    SOFT,
    ST,
    Flags,
    Reason,
    number,
    peek,
    poke,
)

IMPORTS = (*HOST, "from_extended", "to_extended", "classify")

_DENORMALS_ARE_ZERO = 0x40


def _transfers(layout: Layout) -> tuple[str, dict[str, str]]:
    """The dispatcher, and the functions that have the type of the guest's."""
    bits, zero = layout.bits, number(0, layout.bits)
    index = addresses.function_at("next", layout, may_be_soft=True)
    load_stack = f"(set $sp {addresses.linear(peek('sp', bits), layout)})"
    load_stack += " " + addresses.stack_base(peek("sp", bits), layout)
    save_stack = f"{poke('sp', addresses.register('sp', layout), bits)} (call $settle)"
    save_next = poke("ip", resized("next", bits, 64), 64)
    time_out = (
        f"{save_next} {poke('reason', Reason.EXCEPTION)} {poke('detail', Vector.TIMEOUT, 64)}"
    )
    go_to = "(return_call_indirect (type $guest) sp depth next {})".format
    dispatch = f"""
        {load_stack} (set $next {peek("ip", bits)})
        (loop $again
            (if (eqz {peek("deepest")}) (then {time_out}) (else
                (call_indirect (type $guest) sp 0 next {index}) (set $next) (set $sp)
                (set $next {flipped("next", bits)})
                (br_if $again (eqz {peek("reason")})))))
        {save_stack}"""
    return dispatch, {
        "jump": go_to(index),
        "missing": f"""
            {save_next} (set $t (call $link))
            (if (eqz t) (then (return sp {zero}))) {go_to("t")}""",
        # A shim or a system call waits here, and the callers beneath it go on afterwards.
        "wait": f"""
            (if (eqz depth) (then (return sp {zero})))
            {save_stack} (call $pause) {load_stack}
            (if {peek("reason")} (then (return sp {zero})))
            (return sp {flipped(peek("ip", bits), bits)})""",
        "ask_host": f"""
            (call $wait sp depth next) (set $next) (set $sp)
            (if {peek("reason")} (then (return sp next)))
            (return_call $jump sp depth {peek("ip", bits)})""",
    }


def _flags(bits: int) -> str:
    """`t` has a bit for the carry or borrow out of each place. For 64 bits it is wide."""
    is_kind = "(i32.eq (i32.and " + peek("kind") + " 3I) {}I)"
    adds, top = is_kind.format(Flags.ADD), bits - 1
    return f"""
        (set $a {peek("fa", bits)}) (set $b {peek("fb", bits)}) (set $r a)
        (if {is_kind.format(Flags.EXPLICIT)} (then (return (to_i32 a))))
        (if (i32.eqz {is_kind.format(Flags.RESULT)}) (then
            (set $r (select (add a b) (sub a b) {adds}))
            (set $t (select 0 -1 {adds}))
            (set $t (or (and (xor a t) b) (and (or (xor a t) b) (xor (xor r t) -1))))
            (set $b (or (shr_u t {top}) (and (shl t 1) 16)))
            (set $b (or b (shl (shr_u (xor t (shl t 1)) {top}) 11)))))
        (set $b (or b (shl (and (xor (popcnt (and r 255)) 1) 1) 2)))
        (to_i32 (or b (or (shl (from_i32 (eqz r)) 6) (shl (shr_u r {top}) 7))))"""


_USE_MMX = f"{poke('top', 0)} {poke('tags', -1)}"
_MMX_SLOT = f"offset={ST} (shl n 4)"


def _flush(size: int, exponent: int) -> str:
    is_tiny = f"({INTEGERS[size]}.eq (v128.and v1 {every(size, exponent)}) {every(size, 0)})"
    flushed = f"(v128.andnot v1 (v128.and {is_tiny} {every(size, (1 << 8 * size - 1) - 1)}))"
    return f"(select {flushed} v1 (and {peek('mxcsr')} {_DENORMALS_ARE_ZERO}))"


_FUNCTIONS = {
    "flags > i32": f"""
        (if (and {peek("kind")} {Flags.WIDE}) (then (return (call $wide_flags)))) {_flags(32)}""",
    "wide_flags > i32": _flags(64),
    "settle": f"{poke('fa', '(call $flags)')} {poke('kind', Flags.EXPLICIT)}",
    "ldmxcsr t": f"{poke('mxcsr', 't')} {poke('soft', f'(select {SOFT} 0 (and t {MODE_BITS}))')}",
    "flush_f32 v1 > v128": _flush(4, 0xFF << 23),
    "flush_f64 v1 > v128": _flush(8, 0x7FF << 52),
    "fninit": f"{poke('fcw', 0x37F)} {poke('fsw', 0)} {poke('top', 0)} {poke('tags', 0)}",
    "turn_stack n": f"""
        {poke("top", f"(add {peek('top')} (shl n 4))")}
        {poke("tags", f"(rotr {peek('tags')} n)")}""",
    "read_mmx n > v128": f"""
        {_USE_MMX} (i64x2.replace_lane #1 (call $to_extended (v128.load {_MMX_SLOT})) 0L)""",
    "write_mmx n v1": f"""
        {_USE_MMX}
        (v128.store {_MMX_SLOT} (call $from_extended (i64x2.replace_lane #1 v1 0xFFFFL)))""",
}
"""By their names, their parameters, and after `>` the type of their result."""


def _function(name: str, signature: str, parameters: list[str], body: str, layout: Layout) -> str:
    text, reads, writes, _, _ = do(body, name.startswith("wide"))
    variables = declared((reads | writes) & ~mask(parameters), layout)
    return f'(func ${name} (export "{name}") {signature} {variables} {text})'


def support_text(layout: Layout) -> str:
    dispatch, transfers = _transfers(layout)
    functions = [
        _function(name, typed(GUEST_FUNCTION, layout), ["sp", "depth", "next"], body, layout)
        for name, body in transfers.items()
    ]
    for heading, body in {"dispatch": dispatch, **_FUNCTIONS, **Images(layout).routines()}.items():
        call, _, result = heading.partition(">")
        name, *parameters = call.split()
        given = " ".join(f"(param ${each} {type_of(each, layout)})" for each in parameters)
        functions.append(_function(name, f"{given} (result {result})", parameters, body, layout))
    start = f"{header(IMPORTS, layout)} (elem (i32.const 0) func $missing)"
    return f"(module {start} {' '.join(functions)})"
