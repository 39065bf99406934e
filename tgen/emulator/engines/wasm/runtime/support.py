"""The module that every machine has: the dispatcher, and what is too long to repeat inline."""

from tgen.emulator.engines.protocol import Vector
from tgen.emulator.engines.wasm.code import TYPES, expand
from tgen.emulator.engines.wasm.emitter import bit
from tgen.emulator.engines.wasm.instructions.vectors import INTEGERS, every
from tgen.emulator.engines.wasm.runtime.images import IMAGES
from tgen.emulator.engines.wasm.signatures import GUEST_FUNCTION, HOST, header
from tgen.emulator.engines.wasm.state import (
    MODE_BITS,
    SOFT,
    ST,
    Flags,
    Reason,
    function_at,
    peek,
    poke,
)

IMPORTS = (*HOST, "from_extended", "to_extended", "classify")

_FUNCTION_AT_NEXT = function_at("next", may_be_soft=True)
_DENORMALS_ARE_ZERO = 0x40


def _stop(vector: Vector) -> str:
    return f"{poke('eip', 'next')} {poke('reason', Reason.EXCEPTION)} {poke('detail', vector)}"


def _go_to(index: str) -> str:
    return f"(return_call_indirect (type $guest) esp depth next {index})"


_DISPATCH = f"""
    (set $esp {peek("esp")}) (set $next {peek("eip")})
    (loop $again
        (if (eqz {peek("deepest")}) (then {_stop(Vector.TIMEOUT)}) (else
            (call_indirect (type $guest) esp 0 next {_FUNCTION_AT_NEXT}) (set $next) (set $esp)
            (set $next (xor next {peek("soft")}))
            (br_if $again (eqz {peek("reason")})))))
    {poke("esp", "esp")} (call $settle)"""

_GUEST_FUNCTIONS = {
    "jump": _go_to(_FUNCTION_AT_NEXT),
    "missing": f"(set $t (call $link next)) (if (eqz t) (then (return esp 0))) {_go_to('t')}",
    # With callers beneath it, a shim waits here for its result, and they go on afterwards.
    "breakpoint": f"""
        {_stop(Vector.BREAKPOINT)}
        (if (eqz depth) (then (return esp 0)))
        {poke("esp", "esp")} (call $settle) (call $pause) (set $esp {peek("esp")})
        (if {peek("reason")} (then (return esp 0)))
        (return_call $jump esp depth {peek("eip")})""",
}

# `t` has a bit for the carry or borrow out of each place.
_FLAGS = f"""
    (set $n {peek("kind")}) (set $a {peek("fa")}) (set $b {peek("fb")}) (set $r a)
    (if (eq n {Flags.EXPLICIT}) (then (return a)))
    (if (ne n {Flags.RESULT}) (then
        (set $r (select (add a b) (sub a b) (eq n {Flags.ADD})))
        (set $t (select 0 -1 (eq n {Flags.ADD})))
        (set $t (or (and (xor a t) b) (and (or (xor a t) b) (xor (xor r t) -1))))
        (set $b (or (shr_u t 31) (shl {bit("t", 3)} 4)))
        (set $b (or b (shl {bit("(xor t (shl t 1))", 31)} 11)))))
    (set $b (or b (shl (eqz (and (popcnt (and r 255)) 1)) 2)))
    (or b (or (shl (eqz r) 6) (shl (shr_u r 31) 7)))"""

_USE_MMX = f"{poke('top', 0)} {poke('tags', -1)}"
_MMX_SLOT = f"offset={ST} (shl n 4)"


def _flush(size: int, exponent: int) -> str:
    is_tiny = f"({INTEGERS[size]}.eq (v128.and v1 {every(size, exponent)}) {every(size, 0)})"
    flushed = f"(v128.andnot v1 (v128.and {is_tiny} {every(size, (1 << 8 * size - 1) - 1)}))"
    return f"(select {flushed} v1 (and {peek('mxcsr')} {_DENORMALS_ARE_ZERO}))"


_FUNCTIONS = {
    "dispatch": _DISPATCH,
    "flags > i32": _FLAGS,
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
    **{f"{name} p": body for name, body in IMAGES.items()},
}
"""By their names, their parameters, and after `>` the type of their result."""


def _function(name: str, signature: str, parameters: list[str], body: str) -> str:
    text = expand(body)
    words = text.split()
    used = (each for each in TYPES if f"${each}" in words and each not in parameters)
    variables = " ".join(f"(local ${each} {TYPES[each]})" for each in used)
    return f'(func ${name} (export "{name}") {signature} {variables} {text})'


def support_text() -> str:
    functions = [
        _function(name, GUEST_FUNCTION, ["esp", "depth", "next"], body)
        for name, body in _GUEST_FUNCTIONS.items()
    ]
    for heading, body in _FUNCTIONS.items():
        call, _, result = heading.partition(">")
        name, *parameters = call.split()
        declared = " ".join(f"(param ${each} {TYPES[each]})" for each in parameters)
        functions.append(_function(name, f"{declared} (result {result})", parameters, body))
    return f"(module {header(IMPORTS)} (elem (i32.const 0) func $missing) {' '.join(functions)})"
