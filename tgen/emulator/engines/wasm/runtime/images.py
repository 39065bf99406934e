"""Saving the floating-point state at the guest address `p`, and loading it, in the CPU's layouts.

Their tags go by physical register, and ours by ST(n). The addresses of the last x87 instruction
and of its operand are saved as 0.
"""

from tgen.emulator.engines.wasm.code import ZEROS
from tgen.emulator.engines.wasm.instructions.environment import STATUS_WORD, control_word
from tgen.emulator.engines.wasm.state import EVERY_BYTE, GUEST, XMM, peek, poke, stack_slot

_READ_STATUS = f"(set $fsw {peek('fsw')}) (set $top {peek('top')}) (set $tags {peek('tags')})"
_TOP = "(and (shr_u top 4) 7)"
_REGISTER = f"(v128.load {stack_slot('n')})"
_RESERVED = 0xFFFF_0000


def _at(start: int, step: int = 0) -> str:
    """The operands of a load or a store; with a `step`, that of the nth register."""
    return f"offset={GUEST + start} {f'(add p (mul n {step}))' if step else 'p'}"


def _for_registers(body: str) -> str:
    return f"(set $n 0) (loop $each {body} (set $n (add n 1)) (br_if $each (lt_u n 8)))"


def _load_status(at: int) -> str:
    return f"""
        {poke("fcw", control_word(f"(load16_u {_at(0)})"))}
        (set $t (load16_u {_at(at)})) {poke("fsw", "(and t 0x4700)")}
        (set $top (and (shr_u t 7) 112)) {poke("top", "top")}"""


def _load_tags(byte: str) -> str:
    return poke("tags", f"(rotr (mul {byte} {EVERY_BYTE}) {_TOP})")


def _load_register(extended: str) -> str:
    return f"(v128.store {stack_slot('n')} (call $from_extended {extended}))"


_FXSAVE_REGISTER = f"""
    (v128.store {_at(32, 16)} (call $to_extended {_REGISTER}))
    (v128.store {_at(160, 16)} (v128.load offset={XMM} (shl n 4)))"""
_FXRSTOR_REGISTER = f"""
    {_load_register(f"(v128.load {_at(32, 16)})")}
    (v128.store offset={XMM} (shl n 4) (v128.load {_at(160, 16)}))"""
_FNSAVE_REGISTER = f"""
    (set $v1 (call $to_extended {_REGISTER}))
    (v128.store64_lane offset={GUEST + 28} #0 (add p (mul n 10)) v1)
    (store16 {_at(36, 10)} (i16x8.extract_lane_u #4 v1))"""
_FRSTOR_REGISTER = _load_register(
    f"(i16x8.replace_lane #4 (v128.load64_zero {_at(28, 10)}) (load16_u {_at(36, 10)}))"
)
# A long tag is 0 for a normal number, 1 for zero, 2 for anything else, and 3 for no value.
_ADD_LONG_TAG = f"""
    (set $t (and (call $classify {_REGISTER}) 0x4500))
    (set $t (select 0 (select 1 2 (eq t 0x4000)) (eq t 0x400)))
    (set $t (select t 3 (and (shr_u tags n) 1)))
    (set $r (or r (shl t (shl (and (add {_TOP} n) 7) 1))))"""
_ADD_SHORT_TAG = f"(set $r (or r (shl (ne (and (shr_u (load {_at(8)}) (shl n 1)) 3) 3) n)))"

IMAGES = {
    "fxsave": f"""
        {_READ_STATUS} (v128.store {_at(0)} {ZEROS}) (i64.store {_at(16)} 0L)
        (store16 {_at(0)} {peek("fcw")}) (store16 {_at(2)} {STATUS_WORD})
        (store8 {_at(4)} (rotl tags {_TOP}))
        (store {_at(24)} {peek("mxcsr")}) (store {_at(28)} 0xFFFF)
        {_for_registers(_FXSAVE_REGISTER)}""",
    "fxrstor": f"""
        {_load_status(2)} {_load_tags(f"(load8_u {_at(4)})")} (call $ldmxcsr (load16_u {_at(24)}))
        {_for_registers(_FXRSTOR_REGISTER)}""",
    "fnstenv": f"""
        {_READ_STATUS} {_for_registers(_ADD_LONG_TAG)}
        (store {_at(0)} (or {peek("fcw")} {_RESERVED}))
        (store {_at(4)} (or {STATUS_WORD} {_RESERVED})) (store {_at(8)} (or r {_RESERVED}))
        (v128.store {_at(12)} {ZEROS}) (store {_at(24)} {_RESERVED})
        {poke("fcw", f"(or {peek('fcw')} 0x3F)")}""",
    "fldenv": f"{_load_status(4)} {_for_registers(_ADD_SHORT_TAG)} {_load_tags('r')}",
    "fnsave": f"""
        (call $fnstenv p) {_READ_STATUS} {_for_registers(_FNSAVE_REGISTER)} (call $fninit)""",
    "frstor": f"(call $fldenv p) {_READ_STATUS} {_for_registers(_FRSTOR_REGISTER)}",
}
