"""BMI, AES and carry-less products: later than SSE4.2, but the emulated `cpuid` offers them."""

from tgen.emulator.engines.wasm.decoder import Operand
from tgen.emulator.engines.wasm.emitter import Emitter, translates
from tgen.emulator.engines.wasm.instructions import flags
from tgen.emulator.engines.wasm.instructions.vectors import both, write


def _low_bits(value: str, count: str) -> str:
    return f"(select (and {value} (sub (shl 1 {count}) 1)) {value} (lt_u {count} 32))"


_START = "(and b 255)"
_FROM_START = f"(select (shr_u a b) 0 (lt_u {_START} 32))"
_BITWISE = {  # the result from `a` and `b`; and CF, if it sets the flags
    "andn": ("(and (xor a -1) b)", "0"),
    "bextr": (_low_bits(_FROM_START, "(and (shr_u b 8) 255)"), "0"),
    "bzhi": (_low_bits("a", _START), f"(ge_u {_START} 32)"),
    "blsi": ("(and a (sub 0 a))", "(ne a 0)"),
    "blsr": ("(and a (sub a 1))", "(eqz a)"),
    "blsmsk": ("(xor a (sub a 1))", "(eqz a)"),
    "rorx": ("(rotr a b)", ""),
    "sarx": ("(shr_s a b)", ""),
    "shlx": ("(shl a b)", ""),
    "shrx": ("(shr_u a b)", ""),
}
_AES = ("aesenc", "aesenclast", "aesdec", "aesdeclast", "aesimc", "aeskeygenassist")


@translates(*_BITWISE)
def _bitwise(out: Emitter, target: Operand, *sources: Operand) -> None:
    value, carry = _BITWISE[out.name]
    for name, source in zip("ab", sources, strict=False):
        out.let(name, out.read(source))
    out.write(target, out.let("r", value))
    if carry:
        out.extend(flags.result(32, carry, "0"))


@translates("mulx")
def _multiply(out: Emitter, high: Operand, low: Operand, source: Operand) -> None:
    out.let("q1", f"(i64.mul (i64.extend_i32_u edx) (i64.extend_i32_u {out.read(source)}))")
    out.write(low, "(wrap_i64 q1)")
    out.write(high, "(wrap_i64 (i64.shr_u q1 32L))")


@translates("pdep", "pext")
def _move_bits(out: Emitter, target: Operand, source: Operand, chosen: Operand) -> None:
    """`t` is each chosen bit in turn, and `n` each low bit."""
    for name, value in (("a", out.read(source)), ("b", out.read(chosen)), ("r", 0), ("n", 1)):
        out.let(name, value)
    old, new = ("n", "t") if out.name == "pdep" else ("t", "n")
    with out.repeat("b"):
        out.let("t", "(and b (sub 0 b))")
        out.let("r", f"(select (or r {new}) r (and a {old}))")
        out.let("b", "(xor b t)")
        out.let("n", "(shl n 1)")
    out.write(target, "r")


@translates(*_AES)
def _cipher(out: Emitter, target: Operand, source: Operand, number: Operand | None = None) -> None:
    both(out, target, source)
    constant = number.value & 255 if number else 0
    write(out, target, f"(call $aes {_AES.index(out.name)} v1 v2 {constant})")


@translates("pclmulqdq")
def _carryless(out: Emitter, target: Operand, source: Operand, halves: Operand) -> None:
    both(out, target, source)
    half = "(i64x2.extract_lane #{} {})".format
    operands = f"{half(halves.value & 1, 'v1')} {half(halves.value >> 4 & 1, 'v2')}"
    write(out, target, f"(call $carryless {operands})")
