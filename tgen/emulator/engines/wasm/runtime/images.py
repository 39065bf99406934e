"""Saving the floating-point state at the linear address `at0`, and loading it, as the CPU would.

The CPU's tags go by physical register, and ours by ST(n). The addresses of the last x87 instruction
and of its operand are saved as 0. For `xsave` and its like, `t` has a bit for each part wanted.
"""

from tgen.emulator.engines.wasm.addresses import Linear, resized
from tgen.emulator.engines.wasm.code import ZEROS
from tgen.emulator.engines.wasm.instructions.environment import STATUS_WORD, control_word
from tgen.emulator.engines.wasm.layout import Layout
from tgen.emulator.engines.wasm.state import EVERY_BYTE, ZMM, peek, poke, stack_slot

_READ_STATUS = f"(set $fsw {peek('fsw')}) (set $top {peek('top')}) (set $tags {peek('tags')})"
_TOP = "(and (shr_u top 4) 7)"
_REGISTER = f"(v128.load {stack_slot('n')})"
_CLEAR_REGISTER = f"(v128.store {stack_slot('n')} {ZEROS})"
_LOW, _HIGH = (f"offset={ZMM + start} (shl n 6)" for start in (0, 16))
_RESERVED = 0xFFFF_0000
_X87, _SSE, _AVX = 1, 2, 4
_HEADER, _UPPER_HALVES, _COMPACTED = 512, 576, 1 << 63

# A long tag is 0 for a normal number, 1 for zero, 2 for anything else, and 3 for no value.
_ADD_LONG_TAG = f"""
    (set $a (and (call $classify {_REGISTER}) 0x4500))
    (set $a (select 0 (select 1 2 (eq a 0x4000)) (eq a 0x400)))
    (set $a (select a 3 (and (shr_u tags n) 1)))
    (set $r (or r (shl a (shl (and (add {_TOP} n) 7) 1))))"""


def _each(body: str, count: int = 8) -> str:
    return f"(set $n 0) (loop $each {body} (set $n (add n 1)) (br_if $each (lt_u n {count})))"


def _when(parts: str, part: int, body: str, otherwise: str = "") -> str:
    return f"(if (and {parts} {part}) (then {body}) (else {otherwise}))"


def _load_tags(byte: str) -> str:
    return poke("tags", f"(rotr (mul {byte} {EVERY_BYTE}) {_TOP})")


def _load_register(extended: str) -> str:
    return f"(v128.store {stack_slot('n')} (call $from_extended {extended}))"


class Images:
    def __init__(self, layout: Layout) -> None:
        self._bits, self._vectors = layout.linear_bits, layout.bits // 4

    def routines(self) -> dict[str, str]:
        """By their names and parameters."""
        return {
            "fxsave at0": f"{self._save_x87()} {self._save_mode()} {self._save_sse()}",
            "fxrstor at0": f"{self._load_x87()} {self._load_mode()} {self._load_sse()}",
            **self._extended(),
            **self._oldest(),
        }

    def _at(self, start: int, step: int = 0, lane: str = "") -> str:
        """The operands of a load or a store; with a `step`, that of the nth register."""
        nth = f"(i{self._bits}.add at0 {resized(f'(mul n {step})', 32, self._bits)})"
        return Linear(nth if step else "at0", start, self._bits).operands(lane)

    def _load_status(self, at: int) -> str:
        return f"""
            {poke("fcw", control_word(f"(load16_u {self._at(0)})"))}
            (set $a (load16_u {self._at(at)})) {poke("fsw", "(and a 0x4700)")}
            (set $top (and (shr_u a 7) 112)) {poke("top", "top")}"""

    def _save_x87(self) -> str:
        at = self._at
        return f"""
            {_READ_STATUS} (v128.store {at(0)} {ZEROS}) (i64.store {at(16)} 0L)
            (store16 {at(0)} {peek("fcw")}) (store16 {at(2)} {STATUS_WORD})
            (store8 {at(4)} (rotl tags {_TOP}))
            {_each(f"(v128.store {at(32, 16)} (call $to_extended {_REGISTER}))")}"""

    def _load_x87(self) -> str:
        registers = _each(_load_register(f"(v128.load {self._at(32, 16)})"))
        return f"{self._load_status(2)} {_load_tags(f'(load8_u {self._at(4)})')} {registers}"

    def _save_mode(self) -> str:
        return f"(store {self._at(24)} {peek('mxcsr')}) (store {self._at(28)} 0xFFFF)"

    def _load_mode(self) -> str:
        return f"(call $ldmxcsr (load16_u {self._at(24)}))"

    def _save_sse(self) -> str:
        return _each(f"(v128.store {self._at(160, 16)} (v128.load {_LOW}))", self._vectors)

    def _load_sse(self) -> str:
        return _each(f"(v128.store {_LOW} (v128.load {self._at(160, 16)}))", self._vectors)

    def _extended(self) -> dict[str, str]:
        """Each part that is saved counts as in use, which the CPU too may always say."""
        at, count, every = self._at, self._vectors, (1 << self._vectors) - 1
        upper = f"(select (v128.load {_HIGH}) {ZEROS} (and (shr_u {peek('uppers')} n) 1))"
        save = f"""
            {_when("t", _X87, self._save_x87())} {_when("t", _SSE, self._save_sse())}
            {_when("t", _SSE | _AVX, self._save_mode())}
            {_when("t", _AVX, _each(f"(v128.store {at(_UPPER_HALVES, 16)} {upper})", count))}"""
        clear_x87 = f"(call $fninit) {_each(_CLEAR_REGISTER)}"
        clear_sse = _each(f"(v128.store {_LOW} {ZEROS})", count)
        load_avx = _each(f"(v128.store {_HIGH} (v128.load {at(_UPPER_HALVES, 16)}))", count)
        load_avx += poke("uppers", f"(or {peek('uppers')} {every})")
        clear_avx = poke("uppers", f"(and {peek('uppers')} {~every})")
        compacted_mode = _when(
            "t", _SSE, _when("b", _SSE, self._load_mode(), "(call $ldmxcsr 0x1F80)")
        )
        return {
            "xsave at0 t": f"{save} (store {at(_HEADER)} (or t (load {at(_HEADER)})))",
            "xsavec at0 t": f"""
                {save} (i64.store {at(_HEADER)} (i64.extend_i32_u t))
                (i64.store {at(_HEADER + 8)} (i64.or (i64.extend_i32_u t) {_COMPACTED}L))""",
            "xrstor at0 t": f"""
                (set $b (load {at(_HEADER)}))
                {_when("t", _X87, _when("b", _X87, self._load_x87(), clear_x87))}
                {_when("t", _SSE, _when("b", _SSE, self._load_sse(), clear_sse))}
                {_when("t", _AVX, _when("b", _AVX, load_avx, clear_avx))}
                (if (load8_u {at(_HEADER + 15)}) (then {compacted_mode})
                    (else {_when("t", _SSE | _AVX, self._load_mode())}))""",
        }

    def _oldest(self) -> dict[str, str]:
        at = self._at
        save = f"""
            (set $v1 (call $to_extended {_REGISTER})) (v128.store64_lane {at(28, 10, "#0")} v1)
            (store16 {at(36, 10)} (i16x8.extract_lane_u #4 v1))"""
        load = _load_register(
            f"(i16x8.replace_lane #4 (v128.load64_zero {at(28, 10)}) (load16_u {at(36, 10)}))"
        )
        add_short_tag = f"(set $r (or r (shl (ne (and (shr_u (load {at(8)}) (shl n 1)) 3) 3) n)))"
        return {
            "fnstenv at0": f"""
                {_READ_STATUS} {_each(_ADD_LONG_TAG)} (store {at(0)} (or {peek("fcw")} {_RESERVED}))
                (store {at(4)} (or {STATUS_WORD} {_RESERVED})) (store {at(8)} (or r {_RESERVED}))
                (v128.store {at(12)} {ZEROS}) (store {at(24)} {_RESERVED})
                {poke("fcw", f"(or {peek('fcw')} 0x3F)")}""",
            "fldenv at0": f"{self._load_status(4)} {_each(add_short_tag)} {_load_tags('r')}",
            "fnsave at0": f"(call $fnstenv at0) {_READ_STATUS} {_each(save)} (call $fninit)",
            "frstor at0": f"(call $fldenv at0) {_READ_STATUS} {_each(load)}",
        }
