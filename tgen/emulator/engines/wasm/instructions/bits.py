"""Shifts, rotations, and the instructions that test, find and count bits."""

from tgen.emulator.engines.wasm.code import Place
from tgen.emulator.engines.wasm.decoder import Operand
from tgen.emulator.engines.wasm.emitter import (
    Emitter,
    UnsupportedError,
    bit,
    cut,
    signed,
    translates,
)
from tgen.emulator.engines.wasm.instructions import flags

_BIT_CHANGES = {"bts": "(or a t)", "btr": "(and a (xor t -1))", "btc": "(xor a t)"}


def _begin_shift(out: Emitter, target: Operand, count: Operand) -> str:
    """Fills `a` and `n`. Gives the condition on which flags change: a count of 0 leaves them."""
    out.will_modify(target)
    out.let("a", out.read(target))
    if count.kind == "number":
        out.let("n", count.value & 31)
        return "" if count.value & 31 else "n"
    return out.let("n", "(and ecx 31)")


@translates("shl", "sal", "shr", "sar")
def _shift(out: Emitter, target: Operand, count: Operand) -> None:
    when, bits = _begin_shift(out, target, count), target.bits
    if out.name in ("shl", "sal"):
        value, carry = "(shl a n)", bit("(shl a (sub n 1))", bits - 1)
    else:
        shifted = "shr_u a" if out.name == "shr" else f"shr_s {signed('a', bits)}"
        value, carry = f"({shifted} n)", f"(and ({shifted} (sub n 1)) 1)"
    out.write(target, out.let("r", cut(value, bits)))
    out.extend(flags.result(bits, carry, _sign_changed(bits), when=when))


def _sign_changed(bits: int) -> str:
    return bit("(xor a r)", bits - 1)


@translates("shld", "shrd")
def _double_shift(out: Emitter, target: Operand, source: Operand, count: Operand) -> None:
    when, bits = _begin_shift(out, target, count), target.bits
    out.let("b", out.read(source))
    pair = f"(i64.or (i64.shl (i64.extend_i32_u {{}}) {bits}L) (i64.extend_i32_u {{}}))".format
    if out.name == "shld":
        value = f"(i64.shr_u (i64.shl {pair('a', 'b')} (i64.extend_i32_u n)) {bits}L)"
        carry = bit("a", f"(sub {bits} n)")
    else:
        value, carry = f"(i64.shr_u {pair('b', 'a')} (i64.extend_i32_u n))", bit("a", "(sub n 1)")
    out.write(target, out.let("r", cut(f"(wrap_i64 {value})", bits)))
    out.extend(flags.result(bits, carry, _sign_changed(bits), when=when))


@translates("rol", "ror")
def _rotate(out: Emitter, target: Operand, count: Operand) -> None:
    when, bits = _begin_shift(out, target, count), target.bits
    repeated = {8: "(mul a 0x01010101)", 16: "(mul a 0x10001)", 32: "a"}[bits]
    out.write(target, out.let("r", cut(f"(rot{out.name[2]} {repeated} n)", bits)))
    carry = bit("r", 0 if out.name == "rol" else bits - 1)
    out.extend(flags.only(when, cf=carry, of=_sign_changed(bits)))


@translates("rcl", "rcr")
def _rotate_through_carry(out: Emitter, target: Operand, count: Operand) -> None:
    when, bits = _begin_shift(out, target, count), target.bits
    out.let("q1", f"(i64.or (i64.shl (i64.extend_i32_u cf) {bits}L) (i64.extend_i32_u a))")
    steps = f"(rem_u n {bits + 1})"
    left = steps if out.name == "rcl" else f"(sub {bits + 1} {steps})"
    out.let("q2", f"(i64.extend_i32_u {left})")
    out.let("q1", f"(i64.or (i64.shl q1 q2) (i64.shr_u q1 (i64.sub {bits + 1}L q2)))")
    out.write(target, out.let("r", cut("(wrap_i64 q1)", bits)))
    carry = f"(and (wrap_i64 (i64.shr_u q1 {bits}L)) 1)"
    out.extend(flags.only(when, cf=carry, of=_sign_changed(bits)))


@translates("bt", *_BIT_CHANGES)
def _test_bit(out: Emitter, target: Operand, index: Operand) -> None:
    bits = target.bits
    if target.kind == "memory" and index.kind == "register":  # it may reach far beyond the operand
        step = f"(and (shr_s {signed(out.read(index), bits)} 3) {-bits // 8})"
        target = target._replace(place=Place(f"(add {target.place} {step})"))
    if out.name != "bt":
        out.will_modify(target)
    out.let("a", out.read(target))
    out.let("t", f"(shl 1 (and {out.read(index)} {bits - 1}))")
    if out.name != "bt":
        out.write(target, _BIT_CHANGES[out.name])
    out.extend(flags.only(cf="(ne (and a t) 0)"))


@translates("bsf", "bsr")
def _find_bit(out: Emitter, target: Operand, source: Operand) -> None:
    out.let("r", out.read(source))
    index = "(ctz r)" if out.name == "bsf" else "(xor (clz r) 31)"
    out.write(target, f"(select {index} {out.read(target)} r)")
    out.extend(flags.logic(target.bits))


@translates("tzcnt", "lzcnt", "popcnt")
def _count_bits(out: Emitter, target: Operand, source: Operand) -> None:
    out.let("a", out.read(source))
    count = {
        "tzcnt": "(ctz a)" if target.bits == 32 else "(ctz (or a 0x10000))",
        "lzcnt": f"(sub (clz a) {32 - target.bits})",
        "popcnt": "(popcnt a)",
    }[out.name]
    out.write(target, out.let("r", count))
    out.extend(flags.cleared_but(cf="0" if out.name == "popcnt" else "(eqz a)", zf="(eqz r)"))


@translates("bswap", "movbe")
def _swap_bytes(out: Emitter, target: Operand, source: Operand | None = None) -> None:
    if source is None and target.bits == 16:
        raise UnsupportedError  # undefined
    out.let("a", out.read(source or target))
    swapped = "(or (rotr (and a 0x00FF00FF) 8) (rotl (and a 0xFF00FF00) 8))"
    out.write(target, f"(shr_u {swapped} {32 - target.bits})")


@translates("crc32")
def _checksum(out: Emitter, target: Operand, source: Operand) -> None:
    out.write(target, f"(call $crc32 {target.name} {out.read(source)} {source.bits})")
